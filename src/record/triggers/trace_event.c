/* Triggers in the trace: --stopping-event-*, --stop-on-exception and --stop-on-gc-pause. */
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/catalog.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/record/recorder.h"

enum {
    TYPE_SEEN = 1,
    TYPE_STOPS = 2 /* it has the stopping event's provider and name */
};

/* Why the stopping event cannot come, if that can be known before any has. The caller frees it. */
static char *find_obstacle(const nt_event_triggers *triggers, const nt_providers *providers)
{
    const nt_provider *provider = nt_providers_find(providers, triggers->provider);
    const nt_known_event *known;

    if (!provider && !nt_same_word(triggers->provider, NT_OWN_PROVIDER))
        return nt_format("the provider %s is not turned on; add it to --providers",
                         triggers->provider);
    if (!provider || !triggers->name || !nt_same_word(provider->name, NT_RUNTIME_PROVIDER) ||
        nt_skip_prefix(triggers->name, "EventID("))
        return NULL;
    known = nt_known_event_by_name(provider->name, triggers->name);
    if (!known)
        return nt_format("ntrace knows no runtime event named %s; names look like "
                         "Method/JittingStarted, or EventID(145)",
                         triggers->name);
    if ((known->keywords && !(known->keywords & provider->keywords)) ||
        (provider->level && provider->level < known->level))
        return nt_format("%s needs --providers %s:0x%llx:%u", known->name, provider->name,
                         (unsigned long long)(provider->keywords | known->keywords),
                         (unsigned)NT_MAX(known->level, provider->level));
    for (size_t i = 0; i < triggers->fields.count; i++)
        if (!nt_known_event_has_field(known, triggers->fields.items[i]))
            return nt_format("%s has no field named %s", known->name, triggers->fields.items[i]);
    return NULL;
}

void nt_event_triggers_prepare(const nt_event_triggers *triggers, nt_providers *providers)
{
    nt_provider needed = {.name = NT_RUNTIME_PROVIDER, .level = NT_LEVEL_INFORMATIONAL};
    char *obstacle;

    needed.keywords =
        (triggers->exception ? NT_KEYWORD_EXCEPTION : 0) | (triggers->gc_pause ? NT_KEYWORD_GC : 0);
    if (needed.keywords)
        nt_providers_require(providers, &needed);
    obstacle = triggers->provider ? find_obstacle(triggers, providers) : NULL;
    if (obstacle)
        nt_strings_adopt(&providers->warnings,
                         nt_format("the stopping event can never fire: %s", obstacle));
    free(obstacle);
}

bool nt_events_are_watched(const nt_record_config *config)
{
    return config->events.provider || config->events.exception || config->events.gc_pause;
}

static uint8_t meet_type(const nt_event_triggers *triggers, const nt_event_type *type)
{
    bool stops = triggers->provider && nt_same_word(type->provider, triggers->provider) &&
                 (!triggers->name || nt_event_is_named(type, triggers->name));

    return stops ? TYPE_SEEN | TYPE_STOPS : TYPE_SEEN;
}

static uint8_t recall_type(const nt_event_triggers *triggers, nt_event_state *state,
                           const nt_event_type *type)
{
    while (state->types.length <= type->index)
        nt_buf_u8(&state->types, 0);
    if (!state->types.data[type->index])
        state->types.data[type->index] = (char)meet_type(triggers, type);
    return (uint8_t)state->types.data[type->index];
}

/* dotnet-trace compares what .NET prints, which for a truth value is "True". */
static bool fits_filter(const nt_event_triggers *triggers, const nt_event *event, nt_buf *text)
{
    for (size_t i = 0; i < triggers->fields.count; i++) {
        const char *wanted = triggers->values.items[i];
        bool is_truth = nt_same_word(wanted, "true") || nt_same_word(wanted, "false");

        nt_buf_resize(text, 0);
        if (!nt_payload_field(event, triggers->fields.items[i], text) ||
            (is_truth ? !nt_same_word(nt_buf_text(text), wanted)
                      : strcmp(nt_buf_text(text), wanted) != 0))
            return false;
    }
    return true;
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

/* The nanoseconds for which a collection held the threads, when `event` is its end; else 0. */
static uint64_t follow_pause(nt_event_state *state, const nt_trace_header *header,
                             const nt_event *event)
{
    uint64_t start = state->pause_start;

    if (event->type->kind == NT_EVENT_SUSPEND_BEGIN && nt_suspend_is_for_gc(event)) {
        state->pause_thread = event->thread;
        state->pause_start = event->timestamp;
    }
    if (event->type->kind != NT_EVENT_RESTART_END || event->thread != state->pause_thread || !start)
        return 0;
    state->pause_start = 0;
    return nt_ticks_to_ns(header, event->timestamp - NT_MIN(start, event->timestamp));
}

static void on_delay_over(void *owner)
{
    nt_recorder *recorder = owner;

    nt_recorder_stop(recorder, recorder->event_fired);
}

static void fire(nt_recorder *recorder, nt_stop_reason reason, const char *what)
{
    uint64_t delay = recorder->config->events.delay;

    recorder->event_fired = reason;
    if (recorder->reason == NT_STOP_EXIT)
        recorder->reason = reason;
    if (!delay || recorder->phase != NT_PHASE_RECORDING) {
        nt_note(recorder, "triggered by %s", what);
        nt_recorder_stop(recorder, reason);
        return;
    }
    nt_note(recorder, "triggered by %s; recording for %s more", what, nt_show_duration(delay).text);
    recorder->delay = nt_timer_new(&recorder->loop, on_delay_over, recorder);
    nt_timer_start(recorder->delay, delay);
}

/* An EventSource describes an event only as it first sends one. */
static void check_fields(nt_recorder *recorder, const nt_event *event, nt_buf *text)
{
    const nt_strings *fields = &recorder->config->events.fields;

    recorder->met_stopping_event = true;
    if (nt_same_word(event->type->provider, NT_RUNTIME_PROVIDER))
        return;
    for (size_t i = 0; i < fields->count; i++)
        if (!nt_payload_field(event, fields->items[i], text))
            nt_warning(recorder, "the stopping event can never fire: %s has no field named %s",
                       event->type->display_name, fields->items[i]);
}

void nt_event_triggers_see(nt_recorder *recorder, nt_event_state *state,
                           const nt_trace_header *header, const nt_event *event)
{
    const nt_event_triggers *triggers = &recorder->config->events;
    uint8_t type = recall_type(triggers, state, event->type);
    uint64_t pause = triggers->gc_pause ? follow_pause(state, header, event) : 0;

    if (recorder->event_fired)
        return;
    if ((type & TYPE_STOPS) && !recorder->met_stopping_event)
        check_fields(recorder, event, &state->text);
    if ((type & TYPE_STOPS) && fits_filter(triggers, event, &state->text)) {
        fire(recorder, NT_STOP_STOPPING_EVENT, event->type->display_name);
    } else if (triggers->exception && event->type->kind == NT_EVENT_EXCEPTION &&
               is_wanted_exception(triggers->exception, event, &state->text)) {
        fire(recorder, NT_STOP_EXCEPTION, nt_buf_text(&state->text));
    } else if (pause && pause >= triggers->gc_pause) {
        nt_buf_resize(&state->text, 0);
        nt_buf_printf(&state->text, "a GC pause of %s", nt_show_duration(pause).text);
        fire(recorder, NT_STOP_GC_PAUSE, state->text.data);
    }
}

void nt_event_state_free(nt_event_state *state)
{
    nt_buf_free(&state->types);
    nt_buf_free(&state->text);
}
