/* Reads a whole trace from a file, a series of rotated ones or stdin, perhaps gzipped, in bounded
 * memory. */
#ifndef NT_NETTRACE_READER_H
#define NT_NETTRACE_READER_H

#include "ntrace/base/text.h"
#include "ntrace/nettrace/decoder.h"

/* Is told how many bytes of the stored file have been read; `total` is 0 for a pipe. May be {0}. */
typedef struct {
    void (*report)(void *context, unsigned pass, uint64_t done, uint64_t total);
    void *context;
} nt_progress;

/* Time that a series of files does not cover, in nanoseconds since the start of the first. */
typedef struct {
    uint64_t from, to;
} nt_gap;

typedef struct {
    nt_decoder *decoder; /* keeps the types of the events alive */
    nt_tally tally;      /* of a series: the first file's header, the last one's status, and sums */
    uint64_t stored_bytes; /* the size of the last file, or what was read of a pipe */
    bool gzipped;
    bool can_repeat;  /* it can be the `earlier` of another reading */
    char damage[200]; /* the first damage and its offset; "" for a file that is whole or just cut */
    size_t file_count;
    nt_gap *gaps;
    size_t gap_count, gap_capacity;
    int copy; /* of a pipe */
} nt_reading;

/* Whether events are missing from within it. */
static inline bool nt_has_holes(const nt_reading *reading)
{
    return reading->tally.lost || reading->gap_count;
}

/* The callbacks may be NULL, and get consumer.context. */
typedef struct {
    nt_consumer consumer; /* its `secrets` are ignored: this process's own are masked */
    /* Before any event. */
    void (*header)(void *context, const nt_trace_header *header);
    /* After each block, or the whole events of a cut or damaged one. False ends the reading. */
    bool (*block)(void *context, const nt_block *block);
    /* Between the files of a series, if some are missing or one was cut short. */
    void (*gap)(void *context, nt_gap gap);
    /* All the input, piece by piece, once it is masked. False ends the reading. */
    bool (*bytes)(void *context, const void *bytes, size_t length);
    nt_progress progress;
    unsigned pass;   /* for `progress`: above 1 if the file is being read again */
    uint64_t length; /* read no more than this of the last file; 0 for all */

    const nt_strings *series;  /* files of one session, the last of which is the path; or NULL */
    bool will_repeat;          /* keep a copy of a pipe, if there is room in TMPDIR */
    const nt_reading *earlier; /* read the same bytes as that did, even if the file has grown */
} nt_read_options;

/*
 * `-` is stdin. A file that is cut or damaged is read as far as it can be, and that is success:
 * nt_tally_status() tells. If it was cut within its header, tally.header.version is 0. An empty,
 * missing or foreign file, or one past a limit, is an error whose text begins with the path.
 * Call nt_reading_free() afterwards, whatever the result.
 */
int nt_read_trace(const char *path, const nt_read_options *options, nt_reading *reading,
                  nt_error *error);
void nt_reading_free(nt_reading *reading);

nt_trace_header nt_read_header(const char *path); /* its version is 0 if it cannot be read */

/* Sentences on the bytes after the end of the trace, or NULL if there are none. The caller frees
 * them. */
char *nt_describe_trailer(const nt_reading *reading);

#endif
