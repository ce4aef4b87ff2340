/* What another process uses, and how it ends. */
#ifndef NT_OS_PROCESS_USAGE_H
#define NT_OS_PROCESS_USAGE_H

#include <stdbool.h>
#include <uv.h>

typedef struct {
    uv_pid_t parent;
    uint64_t start_time;          /* milliseconds since 1970 */
    uint64_t cpu;                 /* nanoseconds, without its children's */
    uint64_t memory, peak_memory; /* resident bytes */
    bool has_ended;
    bool has_status; /* the next two are known */
    bool was_signalled;
    uint32_t code; /* the exit code, or the signal */
} nt_process_usage;

typedef struct nt_process_meter nt_process_meter;

/*
 * NULL if there is no such process. The exit status of another's child is known on Windows, and on
 * macOS and Linux 6.15 or later if `may_take_descriptor`. Elsewhere it is only caught by luck.
 */
nt_process_meter *nt_process_meter_open(uv_pid_t pid, bool may_take_descriptor);
void nt_process_meter_close(nt_process_meter *meter); /* NULL is allowed */

/* Updates what can still be known, and leaves the rest as it was. Start with {0}. */
void nt_process_meter_read(nt_process_meter *meter, nt_process_usage *usage);

/* The memory limit that the process runs under. Only Linux has such groups. */
typedef struct {
    uint64_t limit; /* bytes; 0 if there is none */
    bool counts_kills;
    uint64_t kills; /* of the group's processes so far, for want of memory */
} nt_memory_group;

nt_memory_group nt_process_meter_memory_group(nt_process_meter *meter);

/* Its current folder, which the caller frees; NULL if that cannot be told. */
char *nt_process_folder(uv_pid_t pid);

#endif
