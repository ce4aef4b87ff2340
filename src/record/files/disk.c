#include "disk.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"

/* The C# compiler's rundown takes 13 MB. */
#define RESERVE (64 * NT_MB)

#define TRIAL (4 * NT_MB)
#define PATIENCE (60 * NT_SECOND)

nt_disk nt_disk_of(const char *path)
{
    char *folder = nt_path_folder(path);
    nt_disk disk = {0};

    if (nt_folder_space(folder, &disk.available, &disk.capacity) && strcmp(folder, path) != 0)
        disk = nt_disk_of(folder);
    free(folder);
    return disk;
}

nt_disk nt_disk_tried(const char *path)
{
    nt_disk disk = nt_disk_of(path);
    char *trial, *bytes;
    size_t size = (size_t)NT_MIN(TRIAL, disk.available / 2);

    if (nt_disk_shortfall(disk))
        return disk;
    trial = nt_path_temporary(path);
    bytes = nt_alloc(size + 1, 1);
    if (nt_file_replace(trial, bytes, size) == UV_ENOSPC)
        disk.available = 0;
    nt_file_remove(trial);
    free(trial);
    free(bytes);
    return disk;
}

static uint64_t reserve_of(nt_disk disk)
{
    return NT_MIN(RESERVE, disk.capacity / 4);
}

uint64_t nt_disk_shortfall(nt_disk disk)
{
    uint64_t wanted = reserve_of(disk) + reserve_of(disk) / 4;

    return wanted - NT_MIN(wanted, disk.available);
}

nt_room nt_disk_room(nt_disk disk, uint64_t needed)
{
    uint64_t reserve = reserve_of(disk);
    uint64_t left = disk.available - NT_MIN(disk.available, needed);

    if (left >= reserve)
        return NT_ROOM_PLENTY;
    return left >= reserve / 2 ? NT_ROOM_RESERVE : NT_ROOM_NONE;
}

bool nt_disk_is_worth_history(nt_disk disk, uint64_t *waits_since, uint64_t now)
{
    if (!*waits_since)
        *waits_since = now;
    if (nt_disk_room(disk, 0) == NT_ROOM_NONE && now - *waits_since < PATIENCE)
        return false;
    *waits_since = 0;
    return true;
}
