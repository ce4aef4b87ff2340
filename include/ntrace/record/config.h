/* All that decides what a recording does. Times are nanoseconds; 0 or NULL means "not set". */
#ifndef NT_RECORD_CONFIG_H
#define NT_RECORD_CONFIG_H

#include <uv.h>

#include "ntrace/base/units.h"
#include "ntrace/ipc/wire.h"
#include "ntrace/record/condition.h"

enum {
    NT_ON_STOP_KEEP = 1,
    NT_ON_STOP_TERMINATE
};

enum {
    NT_CPU_SAMPLES_AUTO = 1,
    NT_CPU_SAMPLES_ON,
    NT_CPU_SAMPLES_OFF
};

/* A runtime takes this long to end a session, so pulses can come no faster. */
#define NT_SHORTEST_PULSE (100 * NT_MILLISECOND)

/* Gives .NET 10 and later the interval of their sampler, as they start. */
#define NT_SAMPLING_RATE_VARIABLE "DOTNET_EventPipeThreadSamplingRate"

enum {
    NT_KEEP_ALWAYS = 1,
    NT_KEEP_ON_FAILURE
};

/* Converts a finished trace, on a worker thread. The caller frees `output`. */
typedef int nt_convert_fn(const char *trace, int format, char **output, nt_error *error);

typedef struct {
    /* The target. With no `pid`, `name` or `address`, the recorder opens a private port. */
    const nt_strings *command;
    uint64_t pid;
    const char *name;
    char *address;
    bool connects;      /* to `address`, instead of listening on it */
    bool awaits_device; /* the app starts when it will, and `command` only deploys it */
    int phone;          /* from 1, its place in NT_PHONE_CHOICES */
    bool once, follows;
    bool no_suspend, no_resume, no_children, spares_sdk;
    bool spares_all; /* --on-demand, unless other options need a recording from the start */
    nt_strings only;

    /* What to record. */
    nt_providers providers;
    nt_session_spec spec;
    bool samples_threads;     /* `spec` asks for them, unless they are sparse */
    uint64_t sample_interval; /* without one, the runtime's */
    int cpu_samples;          /* "auto" is left only if there are thread samples */
    uint64_t cpu_interval;
    bool no_recovery;
    bool is_unobtrusive; /* as under a preset: nothing in the job is changed for a better trace */
    bool perf_map;
    bool crash_reports;
    int mark_signal;

    /* Files. */
    const char *output, *log, *summary;
    uint64_t rotate_time, rotate_size, keep, keep_size, max_size;
    uint64_t snapshot_cooldown;
    nt_buf ignored_requests; /* from nt_request_patterns_add() */
    const char *after_each;
    int keep_on;
    int format;
    nt_convert_fn *convert;

    /* Stopping. */
    nt_condition_list conditions;
    uint64_t stop_delay;
    uint64_t duration; /* this and the next are among the conditions too */
    const char *stop_event;
    uv_pid_t parent; /* of `ntrace collect` */
    int on_stop;
    uint64_t kill_after, stop_timeout, connect_timeout;

    /* The session. */
    const char *session;
    bool detach, strict, gives_verdict, command_gets_stdin;
} nt_record_config;

static inline bool nt_config_attaches(const nt_record_config *config)
{
    return config->pid || config->name || config->connects;
}

static inline bool nt_config_rotates(const nt_record_config *config)
{
    return config->rotate_time || config->rotate_size;
}

static inline bool nt_config_deletes(const nt_record_config *config)
{
    return config->keep || config->keep_size;
}

/*
 * Sparse thread samples are read from outside. These two tell how they come where that fails: each
 * round from a short session of its own, or some of the rounds of the user's session. For that,
 * `spec` has the sampler as its last provider.
 */
static inline bool nt_config_pulses(const nt_record_config *config)
{
    return config->sample_interval >= NT_SHORTEST_PULSE;
}

static inline bool nt_config_thins_samples(const nt_record_config *config)
{
    return config->sample_interval > NT_MILLISECOND && !nt_config_pulses(config);
}

/* Whether runtimes wait at start-up for this recorder, which is so only for a launched job's. */
static inline bool nt_config_suspends(const nt_record_config *config)
{
    return config->command && !config->address && !config->no_suspend;
}

/* Whether a process is traced only on demand. Whoever names the SDK's processes wants them. */
static inline bool nt_config_spares(const nt_record_config *config, bool is_sdk)
{
    return config->spares_all || (is_sdk && config->spares_sdk && !config->only.count &&
                                  !config->no_children && !nt_config_attaches(config));
}

/* Whether the trace has a use for method names, and so ends with a rundown of them. */
static inline bool nt_config_wants_names(const nt_record_config *config)
{
    return (config->spec.rundown_keywords & NT_KEYWORD_JIT) != 0;
}

#endif
