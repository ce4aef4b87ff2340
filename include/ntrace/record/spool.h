/* A file that is written on a worker thread, so that a slow disk never holds up the loop. */
#ifndef NT_RECORD_SPOOL_H
#define NT_RECORD_SPOOL_H

#include "ntrace/base/buf.h"
#include "ntrace/os/timer.h"

typedef struct nt_spool nt_spool;

typedef struct {
    uint64_t accepted, written;   /* bytes */
    uint64_t available, capacity; /* of the disk, at the last write; both 0 if unknown */
    int error; /* the first; nothing is written after it. UV_ETIMEDOUT: a write still hangs */
    bool opened;
    bool special; /* a pipe or a device, which cannot be sealed */
} nt_spool_status;

/* The first write creates or empties the file, and locks it. `changed` follows every write. */
nt_spool *nt_spool_new(uv_loop_t *loop, const char *path, nt_callback *changed, void *owner);
void nt_spool_free(nt_spool *spool); /* drops what is unwritten; takes NULL */

/* Creates and locks it now, and blocks for that. UV_EBUSY if another process has it locked. */
int nt_spool_claim(nt_spool *spool);

/*
 * Once it is idle, on any thread: writes the file anew if someone has deleted it, as a job's
 * clean-up may. UV_EEXIST if another file has taken its place.
 */
int nt_spool_restore(const nt_spool *spool);

/* Copies the bytes. Small writes are gathered for a moment. */
void nt_spool_write(nt_spool *spool, const void *bytes, size_t length);

/* No more will come: write now, and give up on a write that takes longer than `patience`. */
void nt_spool_drain(nt_spool *spool, uint64_t patience);

const nt_spool_status *nt_spool_status_of(const nt_spool *spool);
bool nt_spool_is_full(const nt_spool *spool); /* the source should pause */
bool nt_spool_is_idle(const nt_spool *spool); /* all is written, or never will be */

#endif
