/* How much of a disk the recorder may use. It leaves a reserve for the rundown and for the job. */
#ifndef NT_RECORD_DISK_H
#define NT_RECORD_DISK_H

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

/* The room that will be left once `needed` more bytes are written. */
nt_room nt_disk_room(nt_disk disk, uint64_t needed);

/* The bytes that must be freed for the reserve to be whole, with something left to write in. */
uint64_t nt_disk_shortfall(nt_disk disk);

#endif
