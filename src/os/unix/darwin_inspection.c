/* macOS lets no ordinary program read or stop another, so these calls refuse or find nothing. */
#include "ntrace/os/interrupter.h"
#include "ntrace/os/process.h"
#include "ntrace/os/sockets.h"
#include "ntrace/os/thread_states.h"

nt_process_memory *nt_process_memory_open(uv_pid_t pid, nt_error *error)
{
    nt_fail(error, NT_E_NO_SESSION,
            "cannot read the memory of process %d: macOS does not allow that", (int)pid);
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

nt_descriptor nt_descriptor_of(uv_pid_t pid, int number, nt_buf *path)
{
    (void)pid, (void)path;
    return (nt_descriptor){number};
}

void nt_each_mapping(uv_pid_t pid, unsigned access, nt_mapping_visitor *visit, void *context)
{
    (void)pid, (void)access, (void)visit, (void)context;
}

nt_sockets *nt_sockets_new(void)
{
    return NULL;
}

void nt_sockets_free(nt_sockets *sockets)
{
    (void)sockets;
}

nt_socket nt_socket_of(nt_sockets *sockets, uv_pid_t pid, uint64_t inode)
{
    (void)sockets, (void)pid, (void)inode;
    return (nt_socket){NT_SOCKET_OPEN, ""};
}

int nt_interrupter_check(nt_error *error)
{
    return nt_fail(error, NT_E_USAGE, "macOS does not allow that");
}

nt_interrupter *nt_interrupter_start(uv_pid_t pid, uint64_t interval, nt_error *error)
{
    (void)pid, (void)interval;
    nt_interrupter_check(error);
    return NULL;
}

void nt_interrupter_stop(nt_interrupter *interrupter)
{
    (void)interrupter;
}

void nt_interrupter_drain(nt_interrupter *interrupter, nt_perf_visitor *visit, void *context)
{
    (void)interrupter, (void)visit, (void)context;
}

bool nt_code_outlives_process(void)
{
    return false;
}
