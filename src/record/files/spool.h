/* A file that is written on a worker thread, so that a slow disk never holds up the loop. */
#ifndef NT_RECORD_SPOOL_H
#define NT_RECORD_SPOOL_H

#include "disk.h"
#include "held_file.h"
#include "ntrace/os/timer.h"

typedef struct nt_spool nt_spool;

/* As of the last write. Nothing is written after an error, or once the file is altered. */
typedef struct {
    uint64_t accepted, written; /* bytes */
    int error;                  /* the first; UV_ETIMEDOUT means that a write still hangs */
    bool opened;
    bool is_special; /* a pipe or a device, which cannot be read back */
    bool is_altered; /* another program has changed its length */
    bool is_deleted; /* or swapped for another file */
    nt_disk disk;
} nt_spool_status;

typedef struct {
    const char *path; /* copied */
    uv_file fd;       /* from nt_spool_claim(), and now the spool's; if negative it opens `path` */
    bool is_special;
    nt_callback *changed; /* called after every write */
    void *owner;
} nt_spool_options;

/* Creates or opens a file and locks it, and blocks. UV_EBUSY if another process has it locked. */
uv_file nt_spool_claim(const char *path);

/* The first write empties the file. */
nt_spool *nt_spool_new(uv_loop_t *loop, const nt_spool_options *options);
void nt_spool_free(nt_spool *spool); /* drops what is unwritten; NULL is allowed */

/* Copies the bytes. Small writes are gathered for a moment. */
void nt_spool_write(nt_spool *spool, const void *bytes, size_t length);

/* No more will come: writes now, and gives up on a write that takes over `timeout` nanoseconds. */
void nt_spool_drain(nt_spool *spool, uint64_t timeout);

const nt_spool_status *nt_spool_status_of(const nt_spool *spool);
bool nt_spool_is_full(const nt_spool *spool); /* the source should pause */
bool nt_spool_is_idle(const nt_spool *spool); /* all is written, or never will be */

/* Once all that was accepted is written, and the file is put back if it was deleted. */
nt_room nt_spool_room(const nt_spool *spool);

/* What has been written so far, for another thread to use while the spool lasts. */
nt_held_file nt_spool_held_file(const nt_spool *spool);

/* Once it is idle, on any thread. Closing can block, and nt_spool_free() would do it on the loop.
 */
void nt_spool_close(nt_spool *spool);

#endif
