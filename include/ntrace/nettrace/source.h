/* The bytes of a file or of stdin, unpacked if they are gzipped. */
#ifndef NT_NETTRACE_SOURCE_H
#define NT_NETTRACE_SOURCE_H

#include "ntrace/base/error.h"
#include "ntrace/os/file.h"

typedef struct {
    uv_file file;
    uint64_t done, total;        /* bytes as stored; `total` is 0 for a pipe */
    uint64_t most;               /* stored bytes to read at most */
    bool corrupt;                /* the gzip data ended in a fault */
    struct z_stream_s *inflater; /* NULL for a plain file */
    nt_buf stored;               /* read, and not yet handed on or unpacked */
} nt_source;

/* `-` is stdin; a `length` of 0 means all. Close it whatever the result. */
int nt_source_open(nt_source *source, const char *path, uint64_t length, nt_error *error);

/* How much to read at a time: `most`, or less for a small file. */
size_t nt_source_step(const nt_source *source, size_t most);

/* The count of bytes, 0 at the end, or -1. */
int64_t nt_source_read(nt_source *source, char *bytes, size_t length, nt_error *error);
void nt_source_close(nt_source *source);

#endif
