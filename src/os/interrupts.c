#include "interrupts.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/interrupter.h"

#define IDLE_PAUSE (20 * NT_MILLISECOND) /* the longest, unless the interval itself is longer */

enum {
    IDLE_SHARE = 16, /* a process that uses less of a core than one part in this many is idle */
    REST = 8,        /* times as long as a look took */
    HEAVIEST = 8,    /* pauses that one sample may stand for */
    MOST_SLOTS = 256
};

uint64_t nt_pace_next(nt_pace *pace, uint64_t elapsed, uint64_t ran, uint64_t took)
{
    uint64_t slower = NT_MIN(pace->pause + pace->pause / 8, IDLE_PAUSE);

    pace->pause = NT_MAX(ran < elapsed / IDLE_SHARE ? slower : 0, pace->interval);
    pace->dice ^= pace->dice << 13;
    pace->dice ^= pace->dice >> 7;
    pace->dice ^= pace->dice << 17;
    return NT_MAX(pace->pause / 2 + pace->dice % pace->pause, NT_MIN(REST * took, IDLE_PAUSE));
}

uint64_t nt_pace_overdue(const nt_pace *pace, uint64_t unsampled)
{
    uint64_t most = HEAVIEST * NT_MAX(pace->pause, 2 * NT_MILLISECOND);

    return unsampled > most ? unsampled - most / 2 : 0;
}

void nt_sample_queue_init(nt_sample_queue *queue)
{
    size_t wanted = (size_t)uv_available_parallelism() * 3 * NT_INTERVALS_BETWEEN_DRAINS;

    *queue = (nt_sample_queue){.capacity = NT_MIN(wanted, MOST_SLOTS)};
    queue->slots = nt_alloc(queue->capacity, sizeof(*queue->slots));
}

void nt_sample_queue_free(nt_sample_queue *queue)
{
    free(queue->slots);
}

nt_raw_sample *nt_sample_queue_reserve(nt_sample_queue *queue)
{
    nt_raw_sample *sample = &queue->slots[queue->added % queue->capacity];

    if (queue->added - __atomic_load_n(&queue->taken, __ATOMIC_ACQUIRE) == queue->capacity)
        return NULL;
    memset(sample, 0, offsetof(nt_raw_sample, chain));
    return sample;
}

void nt_sample_queue_commit(nt_sample_queue *queue)
{
    queue->slots[queue->added % queue->capacity].time = uv_hrtime();
    __atomic_store_n(&queue->added, queue->added + 1, __ATOMIC_RELEASE);
}

void nt_sample_queue_drain(nt_sample_queue *queue, uv_pid_t pid, nt_machine machine,
                           nt_perf_visitor *visit, void *context)
{
    for (size_t end = __atomic_load_n(&queue->added, __ATOMIC_ACQUIRE); queue->taken != end;) {
        const nt_raw_sample *raw = &queue->slots[queue->taken % queue->capacity];
        nt_perf_record record = {NT_PERF_SAMPLE, pid, raw->thread, raw->time, raw->weight};

        record.state = (nt_thread_context){machine, .chain = raw->chain, raw->chain_depth};
        record.state.stack = nt_cursor_over(raw->stack, raw->stack_size);
        memcpy(record.state.registers, raw->registers, sizeof(raw->registers));
        visit(context, &record);
        __atomic_store_n(&queue->taken, queue->taken + 1, __ATOMIC_RELEASE);
    }
}
