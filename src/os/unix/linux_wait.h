/* What a system call waits for. */
#ifndef NT_OS_LINUX_WAIT_H
#define NT_OS_LINUX_WAIT_H

#include "ntrace/os/thread_states.h"

typedef struct {
    int64_t number; /* -1 if it sleeps outside any call, as for a page */
    uint64_t arguments[6], sp, pc;
} nt_system_call;

/* Takes the text of /proc/PID/task/TID/syscall. False unless the thread sleeps or is stopped. */
bool nt_parse_system_call(const char *text, nt_system_call *call);

/* A call that a stop has interrupted goes on under another number. /proc's `wchan` tells which. */
bool nt_is_resumed_call(const nt_system_call *call);
void nt_recover_call(nt_system_call *call, const char *wchan);

nt_wait nt_wait_of(const nt_system_call *call, nt_process_memory *memory);

#endif
