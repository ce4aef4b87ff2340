/* What only Linux tells of another process. */
#include "ntrace/os/descriptors.h"
#include "ntrace/os/exit_hold.h"
#include "ntrace/os/file.h"
#include "ntrace/os/mappings.h"

#ifndef __linux__

#include <string.h>

nt_exit_hold *nt_exit_hold_new(uv_loop_t *loop, uv_pid_t pid, nt_callback *exiting, void *owner)
{
    (void)loop, (void)pid, (void)exiting, (void)owner;
    return NULL;
}

void nt_exit_hold_free(nt_exit_hold *hold)
{
    (void)hold;
}

bool nt_exit_is_from_main(uv_pid_t pid)
{
    (void)pid;
    return false;
}

bool nt_list_descriptors(uv_pid_t pid, unsigned kinds, nt_descriptor **list, size_t *count)
{
    (void)pid, (void)kinds;
    *list = NULL;
    *count = 0;
    return false;
}

nt_descriptor nt_descriptor_at(uv_pid_t pid, int folder, const char *name, nt_buf *path)
{
    (void)pid, (void)folder, (void)name, (void)path;
    return (nt_descriptor){-1};
}

bool nt_descriptor_blocks(uv_pid_t pid, int number, const nt_lock_request *request,
                          uv_pid_t requester)
{
    (void)pid, (void)number, (void)request, (void)requester;
    return false;
}

size_t nt_mapped_path_length(const char *path)
{
    return strlen(path);
}

uv_file nt_open_mapped_file(uv_pid_t pid, const nt_mapping *mapping)
{
    (void)pid;
    return nt_file_open(mapping->path, UV_FS_O_RDONLY);
}

uv_file nt_open_file_of(uv_pid_t pid, const char *path)
{
    (void)pid, (void)path;
    return UV_ENOSYS;
}

#endif
