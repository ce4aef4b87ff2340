/* dotnet-trace's --stopping-event-provider-name and its two companions. */
#include <string.h>

#include "ntrace/nettrace/catalog.h"
#include "ntrace/nettrace/payload.h"
#include "watch.h"

enum {
    TYPE_SEEN = 1,
    TYPE_STOPS = 2 /* it has the stopping event's provider and name */
};

/* Why the stopping event cannot come, if that can be known before any has. The caller frees it. */
static char *find_obstacle(const nt_event_pattern *pattern, const nt_providers *providers)
{
    const nt_provider *provider = nt_providers_find(providers, pattern->provider);
    const nt_known_event *known;

    if (!provider && !nt_same_word(pattern->provider, NT_OWN_PROVIDER))
        return nt_format("the provider %s is not turned on; add it to --providers",
                         pattern->provider);
    if (!provider || !pattern->name || !nt_same_word(provider->name, NT_RUNTIME_PROVIDER) ||
        nt_skip_prefix(pattern->name, "EventID("))
        return NULL;
    known = nt_known_event_by_name(provider->name, pattern->name);
    if (!known)
        return nt_format("ntrace knows no runtime event named %s; names look like "
                         "Method/JittingStarted, or EventID(145)",
                         pattern->name);
    if ((known->keywords && !(known->keywords & provider->keywords)) ||
        (provider->level && provider->level < known->level))
        return nt_format("%s needs --providers %s:0x%llx:%u", known->name, provider->name,
                         (unsigned long long)(provider->keywords | known->keywords),
                         (unsigned)NT_MAX(known->level, provider->level));
    for (size_t i = 0; i < pattern->fields.count; i++)
        if (!nt_known_event_has_field(known, pattern->fields.items[i]))
            return nt_format("%s has no field named %s", known->name, pattern->fields.items[i]);
    return NULL;
}

/* As in dotnet-trace, it turns no event on. */
static void check_events(const nt_condition *condition, nt_providers *providers)
{
    char *obstacle = find_obstacle(condition->event, providers);

    if (obstacle)
        nt_strings_adopt(&providers->warnings,
                         nt_format("the stopping event can never fire: %s", obstacle));
    free(obstacle);
}

static uint8_t meet_type(const nt_event_pattern *pattern, const nt_event_type *type)
{
    /* Our samples and notes come unasked, so of our own events the first is the first mark. */
    bool is_routine = nt_same_word(type->provider, NT_OWN_PROVIDER) && type->kind != NT_EVENT_MARK;
    bool stops = nt_same_word(type->provider, pattern->provider) &&
                 (pattern->name ? nt_event_is_named(type, pattern->name) : !is_routine);

    return stops ? TYPE_SEEN | TYPE_STOPS : TYPE_SEEN;
}

static uint8_t recall_type(const nt_event_pattern *pattern, nt_watched_process *process,
                           const nt_event_type *type)
{
    while (process->types.length <= type->index)
        nt_buf_u8(&process->types, 0);
    if (!process->types.data[type->index])
        process->types.data[type->index] = (char)meet_type(pattern, type);
    return (uint8_t)process->types.data[type->index];
}

/* dotnet-trace compares what .NET prints, which for a truth value is "True". */
static bool fits_filter(const nt_event_pattern *pattern, const nt_event *event, nt_buf *text)
{
    for (size_t i = 0; i < pattern->fields.count; i++) {
        const char *wanted = pattern->values.items[i];
        bool is_truth = nt_same_word(wanted, "true") || nt_same_word(wanted, "false");

        nt_buf_resize(text, 0);
        if (!nt_payload_field(event, pattern->fields.items[i], text) ||
            (is_truth ? !nt_same_word(nt_buf_text(text), wanted)
                      : strcmp(nt_buf_text(text), wanted) != 0))
            return false;
    }
    return true;
}

/* An EventSource describes an event only as it first sends one. */
static void check_fields(const nt_watch *watch, const nt_event *event, nt_buf *text)
{
    const nt_strings *fields = &watch->condition->event->fields;

    if (nt_same_word(event->type->provider, NT_RUNTIME_PROVIDER))
        return;
    for (size_t i = 0; i < fields->count; i++)
        if (!nt_payload_field(event, fields->items[i], text))
            nt_warning(watch->messages,
                       "the stopping event can never fire: %s has no field named %s",
                       event->type->display_name, fields->items[i]);
}

static void see(nt_watch *watch, nt_watched_process *process, const nt_event *event)
{
    nt_buf text = {0};

    if (!(recall_type(watch->condition->event, process, event->type) & TYPE_STOPS))
        return;
    if (!watch->has_met_event)
        check_fields(watch, event, &text);
    watch->has_met_event = true;
    if (fits_filter(watch->condition->event, event, &text))
        watch->fire(watch, event->type->display_name);
    nt_buf_free(&text);
}

static void explain_silence(const nt_watch *watch)
{
    const nt_event_pattern *pattern = watch->condition->event;

    if (pattern->name && !watch->has_met_event)
        nt_note(watch->messages,
                "%s sent no event named %s; `ntrace events` shows those that it sent",
                pattern->provider, pattern->name);
}

const nt_condition_type nt_stopping_event_condition = {
    .stop_reason = NT_STOP_STOPPING_EVENT,
    .require_events = check_events,
    .see = see,
    .explain_silence = explain_silence,
};
