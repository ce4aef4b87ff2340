/* The collector of the processes that share a file of `dotnet-trace collect-linux`. */
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/nettrace/universal.h"

#include "../collector.h"

/* Until it ends, the times of a process are nanoseconds in the trace. */
typedef struct {
    nt_pass *pass;
    nt_job_process *items;
    size_t count, capacity;
    nt_map by_pid, by_thread; /* the index + 1 */
} processes;

static void add(void *self, const nt_event *event, uint64_t time)
{
    processes *all = self;
    uint64_t *number = nt_map_at(&all->by_pid, event->pid);
    nt_event_kind kind = event->type->kind;
    nt_job_process *process;

    if (!*number) {
        NT_APPEND(all->items, all->count, all->capacity,
                  (nt_job_process){event->pid, .start_time = time, .name = nt_strdup(""),
                                   .command = nt_strdup("")});
        *number = all->count;
    }
    process = &all->items[*number - 1];
    if (all->by_thread.count < NT_MAX_THREADS)
        *nt_map_at(&all->by_thread, event->thread) = *number;
    if (kind == NT_EVENT_CPU_SAMPLE) {
        process->cpu += nt_read_cpu_sample(event).weight;
    } else if (kind == NT_EVENT_UNIVERSAL_PROCESS) {
        free(process->name);
        process->name = nt_read_universal_name(event);
    } else if (kind == NT_EVENT_UNIVERSAL_EXIT) {
        process->ending = NT_ENDING_UNKNOWN;
        process->end_time = time;
    } else if (strcmp(event->type->provider, NT_RUNTIME_PROVIDER) == 0) {
        process->flags |= NT_PROCESS_IS_DOTNET;
    }
}

static void log_processes(void *self)
{
    processes *all = self;
    nt_analysis *analysis = all->pass->analysis;
    const nt_tally *tally = &analysis->reading.tally;
    uint64_t origin = (uint64_t)NT_MAX(tally->header.start_time, 0);
    uint64_t end = nt_trace_time(&tally->header, tally->last_timestamp);

    for (size_t i = 0; i < all->count; i++) {
        nt_job_process *process = &all->items[i];

        process->start_time = origin + process->start_time / NT_MILLISECOND;
        process->end_time = origin + (process->ending ? process->end_time : end) / NT_MILLISECOND;
        process->flags |= all->count == 1 ? NT_PROCESS_IS_TRACED_HERE : 0;
        nt_process_log_add(&analysis->processes, process);
    }
}

uint32_t nt_process_of_thread(const nt_pass *pass, uint64_t thread)
{
    const processes *all = nt_state_of(pass, &nt_shared_file_collector);
    uint64_t number = all->count > 1 ? nt_map_get(&all->by_thread, thread) : 0;
    const nt_job_process *process = number ? &all->items[number - 1] : NULL;

    return process ? nt_profile_process(pass->profile, &(nt_process){process->pid, process->name})
                   : 0;
}

static void free_processes(void *self)
{
    processes *all = self;

    for (size_t i = 0; i < all->count; i++)
        nt_job_process_free(&all->items[i]);
    free(all->items);
    nt_map_free(&all->by_pid);
    nt_map_free(&all->by_thread);
}

const nt_collector nt_shared_file_collector = {
    .size = sizeof(processes),
    .scope = NT_WHOLE_TRACE,
    .events = NT_IN_A_SHARED_FILE,
    .add = add,
    .end = log_processes,
    .free = free_processes,
};
