/* From the options of `collect` to what the recorder does. */
#include "ntrace/cli/collect.h"

#include <string.h>

#include "../read/convert.h"
#include "ntrace/base/units.h"
#include "ntrace/control/registry.h"
#include "ntrace/export/describe.h"
#include "ntrace/ipc/port.h"
#include "ntrace/native/sampler.h"
#include "ntrace/nettrace/event.h"
#include "ntrace/nettrace/trackers.h"
#include "ntrace/os/file.h"
#include "ntrace/os/helper.h"
#include "ntrace/os/input.h"
#include "ntrace/os/signals.h"
#include "ntrace/record/phone.h"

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

/* Turns every flag that says when to stop into a condition. */
static int plan_conditions(nt_collect_settings *s, nt_error *error)
{
    nt_condition_list *list = &s->config.conditions;

    if (plan_stopping_event(s, error) || add_written(list, &s->stop_on, NT_ACTION_STOP, error) ||
        add_written(list, &s->snapshot_on, NT_ACTION_SNAPSHOT, error) ||
        add_written(list, &s->dump_on, NT_ACTION_DUMP, error))
        return -1;
    if (s->config.stop_delay && !nt_conditions_watch_processes(list) && !s->snapshot_on.count)
        return nt_fail(
            error, NT_E_USAGE,
            "--stop-delay needs --stop-on exception, gc-pause, request, ready, cpu or memory, "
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

static bool writes_to_device(const nt_record_config *c)
{
    return c->output && nt_path_is_special(c->output) && !nt_path_is_folder(c->output);
}

/* Whether an option has a use only for a recording that runs from the start. */
static bool asks_for_history(const nt_collect_settings *s)
{
    const nt_record_config *c = &s->config;
    const nt_provider_choice *choice = &s->choice;

    return choice->additions.count || choice->activity_sources.count || choice->profiles.count ||
           choice->providers.count || choice->clr_events.count || s->sample_interval ||
           s->cpu_interval || c->cpu_samples == NT_CPU_SAMPLES_ON || c->keep_on == NT_KEEP_ALWAYS ||
           nt_conditions_watch_processes(&c->conditions) || s->snapshot_on.count ||
           nt_config_rotates(c) || nt_config_attaches(c) || c->once || c->awaits_device ||
           writes_to_device(c);
}

/* Whenever it does record, it takes samples that cost little, and else only what was asked for. */
static void plan_on_demand(nt_collect_settings *s)
{
    s->config.spares_all = !asks_for_history(s);
    s->config.spares_sdk = s->config.gives_verdict = true;
    nt_strings_add(&s->choice.profiles, "dotnet-sampled-thread-time");
    if (!s->sample_interval)
        s->sample_interval = "500ms";
    if (!s->cpu_interval)
        s->cpu_interval = "10ms";
}

/* Leaves `interval` as it is if there is no `text`. The limits are written as a user would. */
static int plan_interval(const char *option, const char *text, const char *const limits[2],
                         uint64_t *interval, nt_error *error)
{
    uint64_t least, most;

    if (!text)
        return 0;
    if (nt_parse_duration(text, interval, error) || nt_parse_duration(limits[0], &least, error) ||
        nt_parse_duration(limits[1], &most, error))
        return nt_fail(error, NT_E_USAGE, "%s: %s", option, error->text);
    if (*interval < least || *interval > most)
        return nt_fail(error, NT_E_USAGE, "%s: it takes from %s to %s, not %s", option, limits[0],
                       limits[1], text);
    return 0;
}

/* Sparse samples come from elsewhere, so the user's session must not keep the sampler running. */
static void leave_out_sampler(nt_providers *list)
{
    nt_provider *sampler = nt_providers_find(list, NT_SAMPLE_PROVIDER);

    list->count--;
    memmove(sampler, sampler + 1, (size_t)(list->items + list->count - sampler) * sizeof(*sampler));
    if (!list->count) /* a session needs a provider, and this one does not exist */
        nt_providers_require(list, &(nt_provider){.name = "ntrace-nothing", .level = 1});
}

/* For once the providers are chosen. */
static int plan_sampling(nt_collect_settings *settings, nt_error *error)
{
    static const char *const thread_limits[] = {"1ms", "1h"}, *const cpu_limits[] = {"0.1ms", "1s"};
    nt_record_config *c = &settings->config;
    const nt_provider *sampler;

    if (plan_interval("--sample-interval", settings->sample_interval, thread_limits,
                      &c->sample_interval, error) ||
        plan_interval("--cpu-interval", settings->cpu_interval, cpu_limits, &c->cpu_interval,
                      error))
        return -1;
    if (c->sample_interval)
        nt_providers_require(&c->providers,
                             &(nt_provider){NT_SAMPLE_PROVIDER, .level = NT_LEVEL_INFORMATIONAL});
    sampler = nt_providers_find(&c->providers, NT_SAMPLE_PROVIDER);
    c->samples_threads =
        sampler && (sampler->level == NT_LEVEL_ALWAYS || sampler->level >= NT_LEVEL_INFORMATIONAL);
    if (c->sample_interval > NT_MILLISECOND)
        leave_out_sampler(&c->providers);
    if (c->cpu_samples == NT_CPU_SAMPLES_ON && nt_sampler_check(error))
        return nt_fail(error, NT_E_USAGE, "--cpu-samples on: %s", error->text);
    if (c->cpu_samples == NT_CPU_SAMPLES_AUTO && !c->samples_threads)
        c->cpu_samples = NT_CPU_SAMPLES_OFF;
    if (c->sample_interval || c->cpu_samples == NT_CPU_SAMPLES_ON) /* samples need names */
        c->providers.rundown_keywords |= NT_USUAL_RUNDOWN;
    return 0;
}

static int check_combinations(const nt_collect_settings *s, nt_error *error)
{
    const nt_record_config *c = &s->config;
    bool is_special = writes_to_device(c);
    bool launches = c->command, listens = !nt_config_attaches(c);
    int targets = (c->pid != 0) + (c->name != NULL) + (s->port != NULL) + (c->phone != 0) +
                  (launches && !c->awaits_device);
    const struct {
        bool wrong;
        const char *text;
    } rules[] = {
        {targets > 1,
         "give one target: -p, -n, --diagnostic-port, --dsrouter, or a command after `--`"},
        {c->pid > INT32_MAX, "--process-id is too large to be a process's"},
        {s->show_child_io && !launches, "--show-child-io needs a command after `--`"},
        {c->no_children && (!launches || c->awaits_device),
         "--no-children needs a command after `--` to trace"},
        {s->preset == NT_PRESET_CI && !launches, "--preset ci needs a command after `--`"},
        {c->crash_reports && !launches, "--crash-reports needs a command after `--`"},
        {nt_conditions_include(&c->conditions, NT_CONDITION_CRASH) && !launches,
         "--dump-on crash needs a command after `--`"},
        {c->no_suspend && !launches && !s->preset, "--no-suspend needs a command after `--`"},
        {c->keep_on == NT_KEEP_ON_FAILURE && !launches,
         "--keep-on failure needs a command after `--`"},
        {c->only.count && !listens,
         "--only chooses among many processes, so it does not go with attaching to one"},
        {c->once && launches && !c->awaits_device,
         "--once is for a listening port; with a command, use --no-children or --only"},
        {c->follows && !c->name, "--follow knows a restarted process by its name, so it needs -n"},
        {c->after_each && !c->after_each[strspn(c->after_each, " \t")],
         "--after-each needs a command"},
        {is_special && (c->after_each || s->snapshot_on.count),
         "-o names a pipe or a device, which --snapshot-on and --after-each cannot read back; give "
         "a file or a folder"},
        {c->keep && !nt_config_rotates(c) && !s->preset,
         "--keep needs --rotate-time or --rotate-size"},
        {is_special && nt_config_rotates(c),
         "-o names a pipe or a device, which cannot be rotated; give a file or a folder"},
        {is_special && c->convert,
         "-o names a pipe or a device, which --format cannot read back; give a file or a folder"},
        {s->stop_on_newline && (s->no_stdin || s->show_child_io || c->detach),
         "--stop-on-newline reads stdin, so it does not go with --no-stdin, --show-child-io or "
         "--detach"},
        {s->show_child_io && c->detach,
         "a detached command has no terminal, so --show-child-io does not go with --detach"},
        {!c->stop_timeout || !c->connect_timeout,
         "--stop-timeout and --connect-timeout must be above 0"},
        {c->detach && nt_is_init(), "--detach cannot work as PID 1, whose exit ends the container"},
    };

    for (size_t i = 0; i < NT_COUNT(rules); i++)
        if (rules[i].wrong)
            return nt_fail(error, NT_E_USAGE, "%s", rules[i].text);
    return c->session ? nt_registry_check_name(c->session, error) : 0;
}

static int check_tcp(const nt_collect_settings *s, nt_error *error)
{
    const char *address = s->config.address;
    struct sockaddr_storage parsed;
    bool is_loopback;

    if (nt_address_parse_tcp(address, &parsed, &is_loopback))
        return nt_fail(error, NT_E_USAGE,
                       "'%s' is not tcp://HOST:PORT, where HOST is localhost or an IP address",
                       address);
    if (!is_loopback && !s->allow_remote)
        return nt_fail(error, NT_E_USAGE,
                       "%s is not a loopback address, and the diagnostics protocol has no "
                       "authentication; add --allow-remote if you trust that network",
                       address);
    return 0;
}

/* dotnet-trace also takes a local address as a URI. */
static const char *without_scheme(const char *address)
{
    static const char *const schemes[] = {"socket://", "unix://", "file://", "pipe://./",
                                          "pipe://"};

    for (size_t i = 0; i < NT_COUNT(schemes); i++)
        if (nt_skip_prefix(address, schemes[i]))
            return nt_skip_prefix(address, schemes[i]);
    return address;
}

static int plan_port(nt_collect_settings *s, nt_error *error)
{
    nt_record_config *c = &s->config;
    const char *comma = strrchr(s->port, ',');
    char *mode = comma ? nt_trimmed(comma + 1, strlen(comma + 1)) : nt_strdup("listen");
    char *address = nt_trimmed(s->port, comma ? (size_t)(comma - s->port) : strlen(s->port));
    bool is_valid =
        *without_scheme(address) && (nt_same_word(mode, "listen") || nt_same_word(mode, "connect"));

    c->connects = nt_same_word(mode, "connect");
    c->address = nt_address_is_tcp(address) ? nt_strdup(address)
                                            : nt_pipe_normal_address(without_scheme(address));
    free(mode);
    free(address);
    if (!is_valid)
        return nt_fail(
            error, NT_E_USAGE,
            "--diagnostic-port: write ADDRESS, ADDRESS,listen or ADDRESS,connect, not '%s'",
            s->port);
    c->awaits_device = c->command && nt_address_is_tcp(c->address);
    if (nt_address_is_tcp(c->address))
        return check_tcp(s, error);
    /* We can connect by a longer path than a runtime can, but not to a longer name. */
    if (c->connects && strlen(nt_path_name(c->address)) + 20 < nt_pipe_longest_address())
        return 0;
    return nt_port_check_address(c->address, error);
}

static void plan_phone(nt_record_config *config)
{
    config->address = nt_strdup(nt_phone_of(config)->address);
    config->connects = nt_phone_of(config)->app_listens;
    config->awaits_device = true;
}

static int plan_session(nt_collect_settings *s, nt_error *error)
{
    nt_record_config *c = &s->config;
    const char *mode = s->buffering ? s->buffering : "drop";
    nt_ask ask = {.kind = NT_ASK_COLLECT, .spec = &c->spec};
    nt_buf message = {0};
    int result;

    if (nt_providers_choose(&c->providers, &s->choice, error) || plan_sampling(s, error))
        return -1;
    if (c->providers.takes_heaps && !nt_conditions_include(&c->conditions, NT_CONDITION_MEMORY))
        return nt_fail(error, NT_E_USAGE,
                       "--with heap needs a moment, such as --snapshot-on memory=2GB; for the heap "
                       "as it is now, run `ntrace heap`");
    nt_conditions_require_events(&c->conditions, &c->providers);
    if (nt_config_thins_samples(c))
        nt_providers_require(&c->providers,
                             &(nt_provider){NT_SAMPLE_PROVIDER, .level = NT_LEVEL_INFORMATIONAL});
    c->spec = (nt_session_spec){
        .providers = c->providers.items,
        .provider_count = c->providers.count,
        .buffer_mb = (uint32_t)s->buffer_mb,
        .rundown_keywords = c->providers.rundown_keywords,
        .blocks = nt_same_word(mode, "block") || nt_same_word(mode, "1"),
    };
    if (s->rundown)
        c->spec.rundown_keywords =
            s->rundown == NT_YES ? c->spec.rundown_keywords | NT_USUAL_RUNDOWN : 0;
    if (!c->spec.blocks && !nt_same_word(mode, "drop") && !nt_same_word(mode, "0"))
        return nt_fail(error, NT_E_USAGE, "--buffering-mode: '%s' is neither drop nor block", mode);
    result = nt_wire_encode(&ask, nt_wire_newest(&ask), &message, error);
    nt_buf_free(&message);
    return result;
}

static int check_conversion(nt_record_config *c, nt_error *error)
{
    const char *extension = nt_format_extension(c->format);

    if (!c->samples_threads)
        nt_strings_add(&c->providers.warnings,
                       "--format converts samples, and none are asked for; add " NT_SAMPLER_FLAGS);
    if (!c->output || !nt_has_suffix(c->output, extension))
        return 0;
    /* dotnet-trace lets this pass for its own formats, and so must we. */
    if (c->format > NT_FORMAT_CHROMIUM)
        return nt_fail(error, NT_E_USAGE,
                       "-o names the .nettrace file; --format writes its %s file beside that",
                       extension);
    nt_strings_format(&c->providers.warnings,
                      "%s will hold the nettrace; --format writes another file beside it",
                      c->output);
    return 0;
}

/* A shell leaves the ~ of `--output=~/x` alone, and a folder of that name is perilous to remove. */
static int check_tildes(const nt_collect_settings *s, nt_error *error)
{
    const char *paths[] = {s->config.output, s->config.summary, s->config.log, s->stop_file};

    for (size_t i = 0; i < NT_COUNT(paths); i++)
        if (paths[i] && nt_skip_prefix(paths[i], "~/"))
            return nt_fail(error, NT_E_USAGE,
                           "the shell did not expand the ~ in %s; write the home folder out",
                           paths[i]);
    return 0;
}

static int plan_mark_signal(nt_collect_settings *s, nt_error *error)
{
    int number = nt_signal_for_marks(s->mark_signal);

    if (number == UV_ENOTSUP)
        return nt_fail(error, NT_E_USAGE,
                       "--mark-signal: this platform has no signals; use `ntrace mark`");
    if (number < 0)
        return nt_fail(error, NT_E_USAGE, "--mark-signal: '%s' %s; try USR1, USR2 or RTMIN+1",
                       s->mark_signal,
                       number == UV_EBUSY ? "has another meaning" : "is no signal that can mark");
    s->config.mark_signal = number;
    return 0;
}

static int plan_ignored_requests(nt_collect_settings *s, nt_error *error)
{
    if (s->ignore_requests.count && !nt_providers_find(&s->config.providers, NT_HOSTING_PROVIDER))
        return nt_fail(error, NT_E_USAGE,
                       "--ignore-request needs --with requests, or a `request` condition");
    for (size_t i = 0; i < s->ignore_requests.count; i++)
        if (nt_request_patterns_add(&s->config.ignored_requests, s->ignore_requests.items[i],
                                    error))
            return -1;
    return 0;
}

/* A script that is itself being read from stdin must not be eaten, so a named ending wins. */
static bool watches_stdin(const nt_collect_settings *s)
{
    const nt_record_config *c = &s->config;
    nt_stdin_kind kind = nt_kind_of_stdin();
    bool has_ending = c->conditions.count != 0;

    if (s->stop_on_newline || s->no_stdin || s->show_child_io || c->detach)
        return s->stop_on_newline;
    return kind == NT_STDIN_TERMINAL || (kind == NT_STDIN_PIPE && !c->command && !has_ending);
}

int nt_collect_plan(nt_collect_settings *settings, const nt_strings *command, nt_error *error)
{
    nt_collect_settings *s = settings;
    nt_record_config *c = &s->config;

    c->command = command->count ? command : NULL;
    c->no_resume = s->resume == NT_NO;
    c->convert = c->format > NT_FORMAT_NETTRACE ? nt_convert_beside : NULL;
    if (plan_conditions(s, error))
        return -1;
    s->watches_stdin = watches_stdin(s);
    c->command_gets_stdin = !s->watches_stdin && !c->detach;
    if (c->phone && !s->port)
        plan_phone(c);
    if ((s->port && plan_port(s, error)) || check_combinations(s, error) ||
        (s->mark_signal && plan_mark_signal(s, error)) || check_tildes(s, error))
        return -1;
    s->config.is_unobtrusive = s->preset || s->on_demand;
    if (s->on_demand)
        plan_on_demand(s);
    if (plan_session(s, error) || plan_ignored_requests(s, error))
        return -1;
    return c->convert ? check_conversion(c, error) : 0;
}

void nt_collect_release(nt_collect_settings *settings)
{
    nt_providers_free(&settings->config.providers);
    nt_conditions_free(&settings->config.conditions);
    nt_strings_free(&settings->stopping_event.fields);
    nt_strings_free(&settings->stopping_event.values);
    nt_buf_free(&settings->config.ignored_requests);
    free(settings->config.address);
}
