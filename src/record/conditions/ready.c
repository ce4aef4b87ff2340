/* ready: the end of start-up. */
#include "ntrace/nettrace/own_events.h"
#include "watch.h"

/* Without the awaits, a start that waits in one would have no line. */
static void require_events(const nt_condition *condition, nt_providers *providers)
{
    nt_error never;

    (void)condition;
    nt_providers_require(providers, &(nt_provider){.name = NT_HOSTING_PROVIDER,
                                                   .keywords = UINT64_MAX,
                                                   .level = NT_LEVEL_INFORMATIONAL});
    nt_providers_add_named(providers, "awaits", &never);
}

static void see(nt_watch *watch, nt_watched_process *process, const nt_event *event)
{
    nt_buf text = {0};

    (void)process;
    if (event->type->kind == NT_EVENT_SERVER_READY)
        watch->fire(watch, "the start of the server");
    else if (event->type->kind == NT_EVENT_MARK &&
             nt_same_word(nt_read_own_event(event, &text).mark.label, "ready"))
        watch->fire(watch, "the mark");
    nt_buf_free(&text);
}

static void explain_silence(const nt_watch *watch)
{
    nt_note(watch->messages, "the condition `ready` saw no ASP.NET Core server start; any other "
                             "program can be marked: `ntrace mark SESSION ready`");
}

const nt_condition_type nt_ready_condition = {
    .name = "ready",
    .stop_reason = NT_STOP_READY,
    .require_events = require_events,
    .see = see,
    .explain_silence = explain_silence,
};
