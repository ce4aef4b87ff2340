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
    uv_file copy;                /* of what a pipe has given; 0 if there is none, or it failed */
    bool is_borrowed;            /* `file` is such a copy */
} nt_source;

typedef struct {
    uint64_t length; /* 0 means all */
    bool copies;     /* a pipe into a temporary file without a name; take `copy` before closing */
    uv_file copy;    /* read this copy, which it borrows, in place of the path; or 0 */
} nt_source_options;

/* `-` is stdin. Close it whatever the result. */
int nt_source_open(nt_source *source, const char *path, nt_source_options options, nt_error *error);

/* How much to read at a time: `most`, or less for a small file. */
size_t nt_source_step(const nt_source *source, size_t most);

/* The count of bytes, 0 at the end, or -1. */
int64_t nt_source_read(nt_source *source, char *bytes, size_t length, nt_error *error);
void nt_source_close(nt_source *source);

#endif
