/* From the options of `collect` that say when to stop, to conditions. */
#include "ntrace/cli/collect.h"

#include <string.h>

static int plan_payload_filter(const char *filter, nt_event_pattern *pattern, nt_error *error)
{
    nt_strings pairs = {0};
    int result = 0;

    nt_strings_split(&pairs, filter, ',');
    for (size_t i = 0; i < pairs.count && !result; i++) {
        const char *pair = pairs.items[i], *colon = strchr(pair, ':');

        if (colon && colon > pair) {
            nt_strings_adopt(&pattern->fields, nt_trimmed(pair, (size_t)(colon - pair)));
            nt_strings_adopt(&pattern->values, nt_trimmed(colon + 1, strlen(colon + 1)));
        } else {
            result = nt_fail(error, NT_E_USAGE,
                             "--stopping-event-payload-filter: write FIELD:VALUE, not '%s'", pair);
        }
    }
    nt_strings_free(&pairs);
    return result;
}

static int plan_stopping_event(nt_collect_settings *s, nt_error *error)
{
    nt_event_pattern *pattern = &s->stopping_event;

    if (pattern->name && !pattern->provider)
        return nt_fail(error, NT_E_USAGE,
                       "--stopping-event-event-name needs --stopping-event-provider-name");
    if (s->payload_filter && !pattern->name)
        return nt_fail(error, NT_E_USAGE,
                       "--stopping-event-payload-filter needs --stopping-event-provider-name and "
                       "--stopping-event-event-name");
    if (pattern->provider)
        nt_conditions_add(&s->config.conditions,
                          (nt_condition){NT_CONDITION_STOPPING_EVENT, .event = pattern},
                          NT_ACTION_STOP);
    return s->payload_filter ? plan_payload_filter(s->payload_filter, pattern, error) : 0;
}

/* The options that take conditions by name. */
static const char *const action_options[NT_ACTION_COUNT] = {
    [NT_ACTION_DUMP] = "--dump-on",
    [NT_ACTION_SNAPSHOT] = "--snapshot-on",
    [NT_ACTION_STOP] = "--stop-on",
};

/* `text` is NAME or NAME=VALUE. */
static int add_one(nt_condition_list *list, const char *text, nt_action action, nt_error *error)
{
    const char *equals = strchr(text, '=');
    char *name = nt_trimmed(text, strcspn(text, "="));
    char *value = equals ? nt_trimmed(equals + 1, strlen(equals + 1)) : NULL;
    int result = nt_conditions_add_named(list, name, value, action, error);

    free(name);
    free(value);
    return result;
}

static int add_written(nt_condition_list *list, const nt_strings *given, nt_action action,
                       nt_error *error)
{
    nt_strings written = nt_strings_split_each(given, ',');
    int result = given->count && !written.count
                     ? nt_fail(error, NT_E_USAGE, "write " NT_CONDITION_FORMS)
                     : 0;

    for (size_t i = 0; i < written.count && !result; i++)
        result = add_one(list, written.items[i], action, error);
    nt_strings_free(&written);
    return result ? nt_fail(error, NT_E_USAGE, "%s: %s", action_options[action], error->text) : 0;
}

int nt_collect_plan_conditions(nt_collect_settings *settings, nt_error *error)
{
    nt_collect_settings *s = settings;
    nt_condition_list *list = &s->config.conditions;

    if (plan_stopping_event(s, error) || add_written(list, &s->stop_on, NT_ACTION_STOP, error) ||
        add_written(list, &s->snapshot_on, NT_ACTION_SNAPSHOT, error) ||
        add_written(list, &s->dump_on, NT_ACTION_DUMP, error))
        return -1;
    if (s->config.stop_delay && !nt_conditions_watch_processes(list) && !s->snapshot_on.count)
        return nt_fail(error, NT_E_USAGE,
                       "--stop-delay needs --stop-on exception, gc-pause, request, cpu or memory, "
                       "--snapshot-on, or --stopping-event-provider-name");
    s->config.gives_verdict |= nt_conditions_include(list, NT_CONDITION_HANG);
    if (s->config.duration)
        nt_conditions_add(list, (nt_condition){NT_CONDITION_DURATION, .time = s->config.duration},
                          NT_ACTION_STOP);
    if (s->stop_file)
        nt_conditions_add(
            list,
            (nt_condition){NT_CONDITION_FILE,
                           .text = nt_strdup(*s->stop_file ? s->stop_file : "ntrace.stop")},
            NT_ACTION_STOP);
    if (s->config.stop_event)
        nt_conditions_add(
            list, (nt_condition){NT_CONDITION_NAMED_EVENT, .text = nt_strdup(s->config.stop_event)},
            NT_ACTION_STOP);
    return 0;
}
