/* How much of a disk the recorder may use. It leaves a reserve for the rundown and for the job. */
#ifndef NT_RECORD_DISK_H
#define NT_RECORD_DISK_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t available, capacity; /* bytes; both 0 if unknown */
} nt_disk;

typedef enum {
    NT_ROOM_NONE,    /* half of the reserve is gone too */
    NT_ROOM_RESERVE, /* only the reserve is left: time to stop */
    NT_ROOM_PLENTY
} nt_room;

/* Blocks. It works even if the file or its folders have been deleted. */
nt_disk nt_disk_of(const char *path);

/* Likewise, but it tries a write beside `path` too, since a quota shows in no other way. */
nt_disk nt_disk_tried(const char *path);

/* The room that will be left once `needed` more bytes are written. */
nt_room nt_disk_room(nt_disk disk, uint64_t needed);

/* The bytes that must be freed for the reserve to be whole, with something left to write in. */
uint64_t nt_disk_shortfall(nt_disk disk);

/*
 * Whether old traces may be deleted for room. We stop before half of the reserve is gone, so a disk
 * that is fuller is another's doing, and gets a minute to recover before each deletion.
 * `waits_since` begins as 0, and is the rule's own. `now` is from uv_hrtime().
 */
bool nt_disk_is_worth_history(nt_disk disk, uint64_t *waits_since, uint64_t now);

#endif
