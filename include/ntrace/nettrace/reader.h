/* Reads a whole trace from a file, a gzipped file or stdin, in bounded memory. */
#ifndef NT_NETTRACE_READER_H
#define NT_NETTRACE_READER_H

#include "ntrace/nettrace/decoder.h"

/* Is told how many bytes of the stored file have been read; `total` is 0 for a pipe. May be {0}. */
typedef struct {
    void (*report)(void *context, unsigned pass, uint64_t done, uint64_t total);
    void *context;
} nt_progress;

/* `header` and `block` may be NULL, and get consumer.context. */
typedef struct {
    nt_consumer consumer;
    /* Before any event. */
    void (*header)(void *context, const nt_trace_header *header);
    /* After each block, or the whole events of a cut or damaged one. False ends the reading. */
    bool (*block)(void *context, const nt_block *block);
    nt_progress progress;
    unsigned pass;   /* for `progress`: above 1 if the file is being read again */
    uint64_t length; /* read no more than this; 0 for all */
} nt_read_options;

typedef struct {
    nt_decoder *decoder; /* keeps the types of the events alive */
    nt_tally tally;
    uint64_t stored_bytes; /* the size of the file, or what was read of a pipe */
    bool gzipped;
    char damage[200]; /* the first damage and its offset; "" for a file that is whole or just cut */
} nt_reading;

/*
 * `-` is stdin. A file that is cut or damaged is read as far as it can be, and that is success:
 * nt_tally_status() tells. If it was cut within its header, tally.header.version is 0. An empty,
 * missing or foreign file, or one past a limit, is an error whose text begins with the path.
 * Call nt_reading_free() afterwards, whatever the result.
 */
int nt_read_trace(const char *path, const nt_read_options *options, nt_reading *reading,
                  nt_error *error);
void nt_reading_free(nt_reading *reading);

/* Sentences on the bytes after the end of the trace, or NULL if there are none. The caller frees
 * them. */
char *nt_describe_trailer(const nt_reading *reading);

#endif
