/*
 * The kernel's CPU sampler: perf_event_open() on Linux for x64 and arm64. Everywhere else
 * nt_perf_check() and nt_perf_open() fail. An error's text says what would permit sampling.
 *
 * Calls may block. But for nt_perf_wake(), they belong to the thread that called nt_perf_open().
 */
#ifndef NT_OS_PERF_H
#define NT_OS_PERF_H

#include <uv.h>

#include "ntrace/base/cursor.h"
#include "ntrace/base/error.h"
#include "ntrace/os/mappings.h"

typedef enum {
    NT_MACHINE_X64,
    NT_MACHINE_ARM64,
    NT_MACHINE_X64_WINDOWS /* where calls preserve more registers, and frames form no chain */
} nt_machine;

/* Registers go by their DWARF numbers, and the program counter comes after them all. */
enum {
    NT_REGISTER_PC = 32,
    NT_REGISTER_COUNT
};

static inline uint8_t nt_stack_pointer(nt_machine machine)
{
    return machine == NT_MACHINE_ARM64 ? 31 : 7;
}

static inline uint8_t nt_frame_pointer(nt_machine machine)
{
    return machine == NT_MACHINE_ARM64 ? 29 : 6;
}

/* A thread at the moment of a sample. */
typedef struct {
    nt_machine machine;
    uint64_t registers[NT_REGISTER_COUNT]; /* as it left user mode; all 0 if they are not known */
    nt_cursor stack;                       /* a copy, from the stack pointer up */
    const uint64_t *chain; /* the program counter, then what the frame pointers led to */
    size_t chain_depth;
    const uint64_t *kernel_frames; /* innermost first */
    size_t kernel_depth;
} nt_thread_context;

typedef enum {
    NT_PERF_SAMPLE,
    NT_PERF_MAPPING,
    NT_PERF_THREAD_EXIT,
    NT_PERF_LOSS
} nt_perf_kind;

/* Ids are those of our own PID namespace. Pointers last until the next record is taken. */
typedef struct {
    nt_perf_kind kind;
    uv_pid_t pid, thread;
    uint64_t time;           /* as uv_hrtime() */
    uint64_t weight;         /* NT_PERF_SAMPLE: the CPU time that it stands for */
    nt_thread_context state; /* NT_PERF_SAMPLE */
    nt_mapping mapping;      /* NT_PERF_MAPPING: always of code */
    uint64_t lost; /* NT_PERF_LOSS: records that found their buffer full; anyone's if `pid` is 0 */
} nt_perf_record;

/* One buffer for each CPU, which all sampled processes share. */
typedef struct nt_perf nt_perf;

/* Whether nt_perf_open() would succeed. */
int nt_perf_check(nt_error *error);

/*
 * Each thread is sampled once for every `interval` nanoseconds that it runs. NULL on failure.
 *
 * An event of a thread's own costs it over a microsecond at each sleep. So with `prefers_cpus`, and
 * where that is permitted, each CPU gets one instead. Records of other processes are then dropped
 * at once, but the kernel has the work of making them.
 */
nt_perf *nt_perf_open(uint64_t interval, bool prefers_cpus, nt_error *error);
void nt_perf_close(nt_perf *perf);

/* Whether time in the kernel is sampled too. */
bool nt_perf_sees_kernel(const nt_perf *perf);

/*
 * Samples a thread, and all that it starts from now on. A thread that has gone is no failure, and
 * one that is sampled already is not counted twice.
 */
int nt_perf_add_thread(nt_perf *perf, uv_pid_t pid, uv_pid_t thread, nt_error *error);
void nt_perf_remove_process(nt_perf *perf, uv_pid_t pid);

/* Returns when a buffer is filling, after `nanoseconds`, or on nt_perf_wake() from any thread. */
void nt_perf_wait(nt_perf *perf, uint64_t nanoseconds);
void nt_perf_wake(nt_perf *perf);

/* Visits the records that have come so far, oldest first. */
typedef void nt_perf_visitor(void *context, nt_perf_record *record);
void nt_perf_drain(nt_perf *perf, nt_perf_visitor *visit, void *context);

/* The ELF image that the kernel maps into every process as "[vdso]"; empty if there is none. */
nt_cursor nt_perf_vdso(void);

#endif
