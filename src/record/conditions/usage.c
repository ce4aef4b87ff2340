/*
 * cpu=PERCENT and memory=SIZE: a traced process has stayed above that for some seconds. Each fires
 * once for each such stretch, however long it lasts.
 */
#include <string.h>

#include "ntrace/base/units.h"
#include "watch.h"

/* What a process used from the reading before `reading` until that one. */
typedef uint64_t measure(const nt_usage_reading *reading);

static uint64_t cpu_in_a_second(const nt_usage_reading *reading)
{
    const nt_usage_reading *before = reading + 1;

    return (uint64_t)((double)(reading->cpu - NT_MIN(before->cpu, reading->cpu)) * NT_SECOND /
                      (double)(reading->time - before->time));
}

static uint64_t resident_bytes(const nt_usage_reading *reading)
{
    return NT_MIN(reading[0].memory, reading[1].memory);
}

static void update(nt_watched_process *process)
{
    nt_usage_history *history = &process->usage;
    nt_usage_reading *readings = history->readings;
    nt_process_usage usage = {0};
    uint64_t now = uv_hrtime();

    history->is_fresh = false;
    if (!process->pid || now - readings->time < NT_SECOND)
        return;
    if (!history->meter)
        history->meter = nt_process_meter_open(process->pid, false);
    if (history->meter)
        nt_process_meter_read(history->meter, &usage);
    memmove(readings + 1, readings, sizeof(history->readings) - sizeof(*readings));
    *readings = (nt_usage_reading){now, usage.cpu, usage.memory};
    history->is_fresh = true;
}

static bool has_become_high(nt_watch *watch, const nt_watched_process *process, measure *used)
{
    const nt_usage_reading *readings = process->usage.readings;
    size_t high = 0;

    watch->has_met_event |= process->usage.meter != NULL;
    while (process->usage.is_fresh && high <= NT_HIGH_SECONDS && readings[high + 1].time &&
           used(&readings[high]) > watch->condition->amount)
        high++;
    watch->began = readings[NT_HIGH_SECONDS].time;
    return high == NT_HIGH_SECONDS;
}

/* Takes ownership of `what`. */
static void fire(nt_watch *watch, char *what)
{
    watch->fire(watch, what);
    free(what);
}

static void look_at_cpu(nt_watch *watch, nt_watched_process *process)
{
    if (has_become_high(watch, process, cpu_in_a_second))
        fire(watch, nt_format("more than %g%% of a core for %ds",
                              (double)watch->condition->amount * 100 / NT_SECOND, NT_HIGH_SECONDS));
}

static void look_at_memory(nt_watch *watch, nt_watched_process *process)
{
    if (has_become_high(watch, process, resident_bytes))
        fire(watch, nt_format("more than %s of memory for %ds",
                              nt_show_size(watch->condition->amount).text, NT_HIGH_SECONDS));
}

static void explain_silence(const nt_watch *watch)
{
    if (!watch->has_met_event)
        nt_note(watch->messages, "the conditions `cpu` and `memory` could measure no process; they "
                                 "see only those that `ps` shows here");
}

const nt_condition_type nt_cpu_condition = {
    .name = "cpu",
    .value = NT_TAKES_PERCENT,
    .stop_reason = NT_STOP_CPU,
    .update = update,
    .look = look_at_cpu,
    .explain_silence = explain_silence,
};

const nt_condition_type nt_memory_condition = {
    .name = "memory",
    .value = NT_TAKES_SIZE,
    .stop_reason = NT_STOP_MEMORY,
    .update = update,
    .look = look_at_memory,
    .explain_silence = explain_silence,
};
