#include "interrupts.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/interrupter.h"

#define LONGEST_IDLE_PAUSE (20 * NT_MILLISECOND)
#define LONGEST_REST (250 * NT_MILLISECOND)

enum {
    IDLE_SHARE = 16, /* a process that uses less of a core than one part in this many is idle */
    THRIFT = 8,      /* looks may cost one part in this many of each core that it uses */
    SPARSE_THRIFT = 400,
    MEMORY = 16,  /* looks, over which the averages go */
    HEAVIEST = 8, /* pauses that one sample may stand for */
    MOST_SLOTS = 256
};

/* MSVC has no such built-ins, but on x64 it gives volatile accesses this very meaning. */
#ifdef _MSC_VER
#define LOAD(place) (*(volatile size_t *)&(place))
#define STORE(place, value) (LOAD(place) = (value))
#else
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#endif

static void average(double *mean, uint64_t latest)
{
    *mean += ((double)latest - *mean) / (double)MEMORY;
}

uint64_t nt_pace_next(nt_pace *pace, uint64_t elapsed, uint64_t ran, uint64_t cost)
{
    double thrift = pace->interval < NT_SPARSE_INTERVAL ? THRIFT : SPARSE_THRIFT, rest;
    uint64_t slower = NT_MIN(pace->idle_pause + pace->idle_pause / 8, LONGEST_IDLE_PAUSE);

    average(&pace->elapsed, elapsed);
    average(&pace->ran, ran);
    average(&pace->cost, cost);
    rest = thrift * pace->cost * (pace->ran > pace->elapsed ? pace->elapsed / pace->ran : 1);
    pace->idle_pause = NT_MAX(ran < elapsed / IDLE_SHARE ? slower : 0, pace->interval);
    pace->pause = NT_MAX(pace->idle_pause, NT_MIN((uint64_t)rest, LONGEST_REST));
    pace->dice ^= pace->dice << 13;
    pace->dice ^= pace->dice >> 7;
    pace->dice ^= pace->dice << 17;
    return pace->pause / 2 + pace->dice % pace->pause;
}

uint64_t nt_pace_overdue(const nt_pace *pace, uint64_t unsampled)
{
    uint64_t most = HEAVIEST * NT_MAX(NT_MAX(pace->pause, pace->interval), 2 * NT_MILLISECOND);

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

nt_raw_sample *nt_sample_queue_reserve(nt_sample_queue *queue, uv_pid_t thread, uint64_t weight)
{
    nt_raw_sample *sample = &queue->slots[queue->added % queue->capacity];

    if (!weight || queue->added - LOAD(queue->taken) == queue->capacity)
        return NULL;
    memset(sample, 0, offsetof(nt_raw_sample, chain));
    sample->thread = thread;
    sample->weight = weight;
    return sample;
}

uint64_t nt_sample_queue_commit(nt_sample_queue *queue)
{
    nt_raw_sample *sample = &queue->slots[queue->added % queue->capacity];
    uint64_t weight = sample->weight;

    sample->time = uv_hrtime();
    STORE(queue->added, queue->added + 1);
    return weight;
}

void nt_sample_queue_drain(nt_sample_queue *queue, uv_pid_t pid, nt_machine machine,
                           nt_perf_visitor *visit, void *context)
{
    for (size_t end = LOAD(queue->added); queue->taken != end;) {
        const nt_raw_sample *raw = &queue->slots[queue->taken % queue->capacity];
        nt_perf_record record = {NT_PERF_SAMPLE, pid, raw->thread, raw->time, raw->weight};

        record.state = (nt_thread_context){machine, .chain = raw->chain, raw->chain_depth};
        record.state.stack = nt_cursor_over(raw->stack, raw->stack_size);
        memcpy(record.state.registers, raw->registers, sizeof(raw->registers));
        visit(context, &record);
        STORE(queue->taken, queue->taken + 1);
    }
}
