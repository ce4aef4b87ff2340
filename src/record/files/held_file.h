/*
 * A file that the recorder holds open, and that others may delete, swap or empty meanwhile, as a
 * job's clean-up does. Every call blocks, and may run on any thread.
 */
#ifndef NT_RECORD_HELD_FILE_H
#define NT_RECORD_HELD_FILE_H

#include <uv.h>

#include "ntrace/base/alloc.h"

/* A trace's first bytes hold its process and its starting time, and so tell it from any other. */
enum {
    NT_HELD_FILE_START = 128
};

typedef struct {
    uv_file fd;       /* borrowed; negative if there is nothing that could be read back */
    uint64_t written; /* bytes */
    char start[NT_HELD_FILE_START];
} nt_held_file;

/* Whether it still begins as it was written, and has not been emptied or overwritten. */
bool nt_held_file_has_its_start(const nt_held_file *file);

bool nt_held_file_is_at(const nt_held_file *file, const char *path);

/* Copies it to `path`, over whatever is there. Returns 0 or a libuv error, as does the next. */
int nt_held_file_copy(const nt_held_file *file, const char *path);

/*
 * Makes sure that it is at `path`. An earlier state of it, such as `git stash pop` brings back, is
 * replaced. Any other file is left alone, and gives UV_EEXIST.
 */
int nt_held_file_restore(const nt_held_file *file, const char *path);

/* Whether the file at `path` begins as this one did, and so is this one or a copy of it. */
bool nt_held_file_matches(const nt_held_file *file, const char *path);

#endif
