/*
 * What an interrupter needs on any system: when to look, what a sample weighs, and a queue to the
 * thread that unwinds. Whoever stops threads may hold no lock, so its calls here take none.
 */
#ifndef NT_OS_INTERRUPTS_H
#define NT_OS_INTERRUPTS_H

#include "ntrace/os/perf.h"

/* Start with the first two, and zero for the rest. */
typedef struct {
    uint64_t interval;
    uint64_t dice;  /* anything but 0 */
    uint64_t pause; /* from one look to the next, on average */
    uint64_t idle_pause;
    double elapsed, ran, cost; /* of the recent looks, on average */
} nt_pace;

/*
 * The time until the next look, which is random so that no program can be in step with it. Since
 * the last look `elapsed` has passed, in which the process `ran` and the looks `cost` CPU time.
 * It is longer than the interval while the process is idle, or if looks would cost too much.
 */
uint64_t nt_pace_next(nt_pace *pace, uint64_t elapsed, uint64_t ran, uint64_t cost);

/* Of the CPU time that a thread has no samples for, the part that is too old for the next one. */
uint64_t nt_pace_overdue(const nt_pace *pace, uint64_t unsampled);

typedef struct {
    uv_pid_t thread;
    uint64_t time, weight;
    uint64_t registers[NT_REGISTER_COUNT];
    size_t stack_size, chain_depth;
    uint64_t chain[127];
    uint8_t stack[32 << 10];
} nt_raw_sample;

/* For one writer and one reader. */
typedef struct {
    nt_raw_sample *slots;
    size_t capacity, added, taken;
} nt_sample_queue;

void nt_sample_queue_init(nt_sample_queue *queue);
void nt_sample_queue_free(nt_sample_queue *queue);

/* A sample to fill in, or NULL without room or weight. It counts once it is committed. */
nt_raw_sample *nt_sample_queue_reserve(nt_sample_queue *queue, uv_pid_t thread, uint64_t weight);
uint64_t nt_sample_queue_commit(nt_sample_queue *queue); /* returns its weight */

void nt_sample_queue_drain(nt_sample_queue *queue, uv_pid_t pid, nt_machine machine,
                           nt_perf_visitor *visit, void *context);

#endif
