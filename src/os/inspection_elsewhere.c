/* Only on Linux can another process be read from outside. */
#include "ntrace/os/exit_hold.h"
#include "ntrace/os/file.h"
#include "ntrace/os/mappings.h"
#include "ntrace/os/process.h"
#include "ntrace/os/thread_states.h"

#ifndef __linux__

#include <string.h>

nt_process_memory *nt_process_memory_open(uv_pid_t pid, nt_error *error)
{
    nt_fail(error, NT_E_NO_SESSION, "cannot read the memory of process %d: that needs Linux",
            (int)pid);
    return NULL;
}

void nt_process_memory_close(nt_process_memory *memory)
{
    (void)memory;
}

size_t nt_process_memory_read(nt_process_memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)memory, (void)address, (void)bytes, (void)size;
    return 0;
}

bool nt_process_memory_is_current(nt_process_memory *memory)
{
    (void)memory;
    return false;
}

/* Nothing tells here, so any stop may be a debugger's. */
bool nt_process_is_debugged(uv_pid_t pid)
{
    return nt_process_state_of(pid) == NT_PROCESS_FROZEN;
}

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

uint64_t nt_own_thread_time(void)
{
    return 0;
}

size_t nt_thread_states(uv_pid_t pid, nt_process_memory *memory, nt_stack_sizer *size_of,
                        void *context, bool stops_running, nt_live_thread **states)
{
    (void)stops_running;
    (void)pid, (void)memory, (void)size_of, (void)context;
    *states = NULL;
    return 0;
}

nt_thread_probe *nt_thread_probe_new(uv_pid_t pid, nt_process_memory *memory,
                                     nt_stack_sizer *size_of, void *context)
{
    (void)pid, (void)memory, (void)size_of, (void)context;
    return NULL;
}

void nt_thread_probe_free(nt_thread_probe *probe)
{
    (void)probe;
}

nt_thread_list nt_probe_begin(nt_thread_probe *probe)
{
    (void)probe;
    return (nt_thread_list){0};
}

uint64_t nt_probe_inner_id(const nt_thread_probe *probe, uint64_t id)
{
    (void)probe;
    return id;
}

uint64_t nt_probe_turns(const nt_thread_probe *probe, uint64_t id)
{
    (void)probe, (void)id;
    return 0;
}

bool nt_probe_sleeper(const nt_thread_probe *probe, nt_live_thread *state)
{
    (void)probe, (void)state;
    return false;
}

bool nt_probe_runners(nt_thread_probe *probe, nt_live_thread *states, size_t count,
                      nt_approach_chooser *choose, void *context)
{
    (void)probe, (void)states, (void)count, (void)choose, (void)context;
    return false;
}

uint64_t nt_process_id_for(uv_pid_t pid, uv_pid_t ancestor)
{
    (void)pid, (void)ancestor;
    return 0;
}

char *nt_process_short_name(uv_pid_t pid)
{
    (void)pid;
    return NULL;
}

bool nt_list_descriptors(uv_pid_t pid, unsigned kinds, nt_descriptor **list, size_t *count)
{
    (void)pid, (void)kinds;
    *list = NULL;
    *count = 0;
    return false;
}

nt_descriptor nt_descriptor_of(uv_pid_t pid, int number, nt_buf *path)
{
    (void)pid, (void)path;
    return (nt_descriptor){number};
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

void nt_each_mapping(uv_pid_t pid, unsigned access, nt_mapping_visitor *visit, void *context)
{
    (void)pid, (void)access, (void)visit, (void)context;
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
