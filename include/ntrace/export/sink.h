/*
 * Streamed output. A file is written beside its place and renamed into it, so a failure or Ctrl-C
 * leaves whatever was there before. Writers append to `buf` and call nt_sink_drain() now and then.
 */
#ifndef NT_EXPORT_SINK_H
#define NT_EXPORT_SINK_H

#include "ntrace/base/error.h"

typedef struct {
    nt_buf buf;
    uint64_t written;
    int failure; /* the first libuv error; nothing is written after one */
    char *path;  /* NULL for stdout */
    struct nt_sink_file *file;
    struct z_stream_s *gzip;
    bool ignores_signals; /* for a process that has its own use for them; set it after opening */
} nt_sink;

/* `-` is stdout. Checks that the path can be written, and creates nothing but its folders yet. */
int nt_sink_open(nt_sink *sink, const char *path, nt_error *error);

/* Compresses all that is written. Call it before anything is. */
void nt_sink_gzip(nt_sink *sink);

/* Writes `buf` out if it has grown large. False once there is no point in going on. */
bool nt_sink_drain(nt_sink *sink);

/* Adds many bytes without copying them into `buf`. */
void nt_sink_write(nt_sink *sink, const void *bytes, size_t length);

/* Writes the rest and puts the file in place. A reader that left a pipe early is no failure. */
int nt_sink_commit(nt_sink *sink, nt_error *error);

/* Removes what was not committed. Call it whatever nt_sink_open() returned. */
void nt_sink_free(nt_sink *sink);

#endif
