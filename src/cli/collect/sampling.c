/* From the options of `collect` that say how to sample, to the providers and the intervals. */
#include "ntrace/cli/collect.h"

#include <string.h>

#include "ntrace/nettrace/event.h"
#include "ntrace/os/perf.h"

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

/* Pulses bring the samples, so the user's session must not keep the sampler running. */
static void leave_out_sampler(nt_providers *list)
{
    nt_provider *sampler = nt_providers_find(list, NT_SAMPLE_PROVIDER);

    list->count--;
    memmove(sampler, sampler + 1, (size_t)(list->items + list->count - sampler) * sizeof(*sampler));
    if (!list->count) /* a session needs a provider, and this one does not exist */
        nt_providers_require(list, &(nt_provider){.name = "ntrace-pulses", .level = 1});
}

int nt_collect_plan_sampling(nt_collect_settings *settings, nt_error *error)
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
    if (nt_config_pulses(c))
        leave_out_sampler(&c->providers);
    if (c->cpu_samples == NT_CPU_SAMPLES_ON && nt_perf_check(error))
        return nt_fail(error, NT_E_USAGE, "--cpu-samples on: %s", error->text);
    if (c->cpu_samples == NT_CPU_SAMPLES_AUTO && !c->samples_threads)
        c->cpu_samples = NT_CPU_SAMPLES_OFF;
    if (c->sample_interval || c->cpu_samples == NT_CPU_SAMPLES_ON) /* samples need names */
        c->providers.rundown_keywords |= NT_USUAL_RUNDOWN;
    return 0;
}
