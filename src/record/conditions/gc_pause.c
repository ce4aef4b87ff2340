/* gc-pause=TIME. */
#include "ntrace/base/units.h"
#include "ntrace/nettrace/payload.h"
#include "watch.h"

static void require_events(const nt_condition *condition, nt_providers *providers)
{
    (void)condition;
    nt_providers_require(providers, &(nt_provider){.name = NT_RUNTIME_PROVIDER,
                                                   .keywords = NT_KEYWORD_GC,
                                                   .level = NT_LEVEL_INFORMATIONAL});
}

void nt_follow_gc_pause(nt_event_memory *memory, const nt_trace_header *header,
                        const nt_event *event)
{
    uint64_t start = memory->pause_start;

    memory->pause = 0;
    if (event->type->kind == NT_EVENT_SUSPEND_BEGIN && nt_suspend_is_for_gc(event)) {
        memory->pause_thread = event->thread;
        memory->pause_start = event->timestamp;
    } else if (event->type->kind == NT_EVENT_RESTART_END && start &&
               event->thread == memory->pause_thread) {
        memory->pause = nt_ticks_to_ns(header, event->timestamp - NT_MIN(start, event->timestamp));
        memory->pause_start = 0;
    }
}

static void see(nt_watch *watch, nt_event_memory *memory, const nt_event *event)
{
    char *what;

    (void)event;
    if (!memory->pause || memory->pause < watch->condition->time)
        return;
    what = nt_format("a GC pause of %s", nt_show_duration(memory->pause).text);
    watch->fire(watch, what);
    free(what);
}

const nt_condition_type nt_gc_pause_condition = {
    .name = "gc-pause",
    .value = NT_TAKES_TIME,
    .stop_reason = NT_STOP_GC_PAUSE,
    .require_events = require_events,
    .see = see,
};
