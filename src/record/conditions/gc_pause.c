/* gc-pause=TIME. */
#include "ntrace/base/units.h"
#include "watch.h"

static void require_events(const nt_condition *condition, nt_providers *providers)
{
    (void)condition;
    nt_providers_require(providers, &(nt_provider){.name = NT_RUNTIME_PROVIDER,
                                                   .keywords = NT_KEYWORD_GC,
                                                   .level = NT_LEVEL_INFORMATIONAL});
}

static void follow(nt_watched_process *process, const nt_trace_header *header,
                   const nt_event *event)
{
    uint64_t time = process->event_time, start;

    (void)header;
    process->pause = nt_track_pause(&process->pauses, event, time, &start) ? time - start : 0;
}

static void see(nt_watch *watch, nt_watched_process *process, const nt_event *event)
{
    char *what;

    (void)event;
    if (!process->pause || process->pause < watch->condition->time)
        return;
    what = nt_format("a GC pause of %s", nt_show_duration(process->pause).text);
    watch->began = process->event_time - NT_MIN(process->pause, process->event_time);
    watch->fire(watch, what);
    free(what);
}

const nt_condition_type nt_gc_pause_condition = {
    .name = "gc-pause",
    .value = NT_TAKES_TIME,
    .stop_reason = NT_STOP_GC_PAUSE,
    .require_events = require_events,
    .follow = follow,
    .see = see,
};
