/* exception[=TYPE]. */
#include <string.h>

#include "ntrace/nettrace/payload.h"
#include "watch.h"

/* How much of the time before a throw belongs to it. */
#define LEAD_UP NT_SECOND

static void require_events(const nt_condition *condition, nt_providers *providers)
{
    (void)condition;
    nt_providers_require(providers, &(nt_provider){.name = NT_RUNTIME_PROVIDER,
                                                   .keywords = NT_KEYWORD_EXCEPTION,
                                                   .level = NT_LEVEL_INFORMATIONAL});
}

static bool ends_with_name(const char *whole, const char *name)
{
    size_t length = strlen(whole), tail = strlen(name);

    return nt_has_suffix(whole, name) && (length == tail || strchr(".+", whole[length - tail - 1]));
}

static char *without_type_arguments(const char *type)
{
    return nt_strndup(type, strcspn(type, "`[<"));
}

/*
 * The full name, or its last parts: IOException is System.IO.IOException. A runtime gives a nested
 * type with neither its namespace nor its outer type, so there the last part alone decides.
 */
static bool is_wanted_exception(const char *typed, const nt_event *event, nt_buf *text)
{
    char *type = without_type_arguments(nt_utf16_text(nt_read_exception(event).type, text));
    char *wanted = without_type_arguments(typed);
    bool is_wanted = !*typed || ends_with_name(type, wanted) ||
                     (!strchr(type, '.') && ends_with_name(wanted, type));

    free(type);
    free(wanted);
    return is_wanted;
}

static void see(nt_watch *watch, nt_watched_process *process, const nt_event *event)
{
    nt_buf type = {0};

    if (event->type->kind != NT_EVENT_EXCEPTION)
        return;
    watch->began = process->event_time - NT_MIN(LEAD_UP, process->event_time);
    if (is_wanted_exception(watch->condition->text, event, &type))
        watch->fire(watch, nt_buf_text(&type));
    nt_buf_free(&type);
}

const nt_condition_type nt_exception_condition = {
    .name = "exception",
    .value = NT_TAKES_OPTIONAL_TEXT,
    .stop_reason = NT_STOP_EXCEPTION,
    .require_events = require_events,
    .see = see,
};
