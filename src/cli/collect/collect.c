#include "ntrace/cli/collect.h"

#include "../read/convert.h"
#include "../term.h"
#include "ntrace/base/units.h"
#include "ntrace/control/registry.h"
#include "ntrace/record/phone.h"

#define AT(field) offsetof(nt_collect_settings, field)
#define HEADING(title)                  \
    {                                   \
        NT_OPT_HEADING, .help = (title) \
    }

/* docs/flight-recorder.md gives the reasons for these flags. */
#define SERVICE_PRESET                                                               \
    "--profile dotnet-sampled-thread-time --sample-interval 5s --cpu-interval 25ms " \
    "--with exceptions,slow-counters --no-suspend --rotate-size 32MB "               \
    "--rotate-time 1h --keep 24 --keep-size 1GB"

/* docs/ci.md gives the reasons for these flags. */
#define CI_PRESET \
    "--on-demand --buffersize 64 --no-suspend --keep-on failure --stop-on parent-exit --verdict"

/* In the order of the words that --preset takes. */
static const char *const presets[] = {CI_PRESET, SERVICE_PRESET};

const nt_collect_settings nt_collect_defaults = {
    .config = {.cpu_samples = NT_CPU_SAMPLES_AUTO,
               .cpu_interval = 2 * NT_MILLISECOND,
               .snapshot_cooldown = 30 * NT_SECOND,
               .kill_after = 5 * NT_SECOND,
               .stop_timeout = 30 * NT_SECOND,
               .connect_timeout = 10 * NT_SECOND},
    .buffer_mb = 256,
};

const nt_option nt_collect_options[] = {
    HEADING("What to trace"),
    {NT_OPT_NUMBER, "--process-id", "-p", "PID", AT(config.pid), "Attach to this process"},
    {NT_OPT_TEXT, "--name", "-n", "NAME", AT(config.name),
     "Attach to the one process with this program or entry assembly"},
    {NT_OPT_FLAG, "--follow", NULL, NULL, AT(config.follows),
     "With -n, wait for that process, and go on with the next one whenever it ends"},
    {NT_OPT_TEXT, "--diagnostic-port", "--dport", "ADDRESS", AT(port),
     "Listen for runtimes on a socket path, pipe name or tcp://HOST:PORT; with ADDRESS,connect "
     "attach to the runtime that listens there"},
    {NT_OPT_CHOICE, "--dsrouter", NULL, NT_PHONE_CHOICES, AT(config.phone),
     "Trace an app on a phone, emulator or simulator; a command after `--` only deploys it"},
    {NT_OPT_FLAG, "--allow-remote", NULL, NULL, AT(allow_remote),
     "Permit a TCP address other than loopback; the protocol has no authentication"},
    {NT_OPT_FLAG, "--once", NULL, NULL, AT(config.once),
     "End a listening port with its first runtime"},
    {NT_OPT_LIST, "--only", NULL, "PATTERN", AT(config.only),
     "Trace only processes whose command line has this text or glob; repeatable"},
    {NT_OPT_FLAG, "--no-children", NULL, NULL, AT(config.no_children),
     "Trace only the launched command itself"},
    {NT_OPT_FLAG, "--spare-sdk", NULL, NULL, AT(config.spares_sdk),
     "Trace the SDK's own processes (the CLI, MSBuild, compilers) only if the job hangs in them"},
    {NT_OPT_FLAG, "--no-suspend", NULL, NULL, AT(config.no_suspend),
     "Let launched processes start without waiting for ntrace; their first milliseconds may be "
     "missed"},
    {NT_OPT_SWITCH, "--resume-runtime", NULL, NULL, AT(resume),
     "With false, leave a runtime that waits at start-up waiting"},

    HEADING("What to record"),
    {NT_OPT_CHOICE, "--preset", NULL, "ci|service", AT(preset),
     "A set of flags, over which those that you give win. For every run of a job, ci is " CI_PRESET
     ". For weeks in production, service is " SERVICE_PRESET},
    {NT_OPT_FLAG, "--on-demand", NULL, NULL, AT(on_demand),
     "Record nothing while all is well, and write traces from inspections if the job fails; it "
     "implies --verdict. With "
     "--keep-on always or an option that needs events, record from the start, with cheap samples "
     "and --spare-sdk"},
    {NT_OPT_LIST, "--with", NULL, "NAME,...", AT(choice.additions),
     "Also record these: alloc, gc, exceptions, locks, awaits, counters, slow-counters, tests, "
     "requests, calls, heap"},
    {NT_OPT_LIST, "--calls-from", NULL, "SOURCE", AT(choice.activity_sources),
     "As --with calls, and count the activities of this ActivitySource as calls too; repeatable"},
    {NT_OPT_TEXT, "--sample-interval", NULL, "TIME", AT(sample_interval),
     "How often every managed thread's stack is taken. Above 1ms it is read from outside where "
     "that is possible; 100ms or more is cheap anywhere (default 1ms)"},
    {NT_OPT_CHOICE, "--cpu-samples", NULL, "auto|on|off", AT(config.cpu_samples),
     "CPU samples, by the Linux kernel or else by interrupting threads; auto takes them where "
     "it can if thread samples are on (default auto)"},
    {NT_OPT_TEXT, "--cpu-interval", NULL, "TIME", AT(cpu_interval),
     "The CPU time from one of those samples to the next (default 2ms)"},
    {NT_OPT_LIST, "--profile", NULL, "NAME,...", AT(choice.profiles),
     "Sets of providers; see list-profiles (default dotnet-common,dotnet-sampled-thread-time)"},
    {NT_OPT_LIST, "--providers", NULL, "LIST", AT(choice.providers),
     "Name[:keywords[:level[:key=value;...]]], separated by commas"},
    {NT_OPT_LIST, "--clrevents", NULL, "NAME+...", AT(choice.clr_events),
     "Runtime events, such as gc+exception+contention"},
    {NT_OPT_TEXT, "--clreventlevel", NULL, "LEVEL", AT(choice.clr_level),
     "Their level, from 0 to 5 or by name (default informational)"},
    {NT_OPT_MEGABYTES, "--buffersize", NULL, "MB", AT(buffer_mb),
     "The runtime's buffer; events that overflow it are lost (default 256)"},
    {NT_OPT_TEXT, "--buffering-mode", NULL, "drop|block", AT(buffering),
     "What a full buffer does; block needs .NET 11 (default drop)"},
    {NT_OPT_SWITCH, "--rundown", NULL, NULL, AT(rundown),
     "Whether the trace ends with the names of all methods (default: by profile)"},
    {NT_OPT_FLAG, "--no-recovery", NULL, NULL, AT(config.no_recovery),
     "Do not record the names that a trace needs if its process is killed"},
    {NT_OPT_FLAG, "--crash-reports", NULL, NULL, AT(config.crash_reports),
     "Have a launched process that crashes report its faulting stack, in place of any dump that "
     "the job asks for"},
    {NT_OPT_LIST, "--snapshot-on", NULL, "CONDITION", AT(snapshot_on),
     "On a condition of --stop-on, save that moment and the 10s before it beside the trace, and "
     "record on; repeatable. The newest 50 are kept"},
    {NT_OPT_DURATION, "--snapshot-cooldown", NULL, "TIME", AT(config.snapshot_cooldown),
     "The least time between two of those; a moment within it is saved at its end (default 30s)"},
    {NT_OPT_LIST, "--ignore-request", NULL, "PATTERN", AT(ignore_requests),
     "A path, such as /health or 'POST /uploads/*', that fires no `request` condition and is not "
     "among the slowest; repeatable. WebSockets and event streams need none"},
    {NT_OPT_LIST, "--dump-on", NULL, "CONDITION", AT(dump_on),
     "Have the runtime write a dump beside the trace, on a condition of --stop-on or when a "
     "launched process crashes (crash); repeatable"},
    {NT_OPT_TEXT, "--mark-signal", NULL, "SIGNAL", AT(mark_signal),
     "Put a mark in the traces when ntrace gets this signal, such as USR2 or RTMIN+1"},
    {NT_OPT_FLAG, "--perf-map", NULL, NULL, AT(config.perf_map),
     "Have the runtime write /tmp/perf-PID.map, for Linux perf"},

    HEADING("Files"),
    {NT_OPT_TEXT, "--output", "-o", "FILE|DIR/", AT(config.output),
     "The first process's trace, or a folder for all (default NAME_DATE_TIME.nettrace)"},
    {NT_OPT_CHOICE, "--format", NULL, NT_FORMAT_CHOICES, AT(config.format),
     "Also convert each trace to this"},
    {NT_OPT_DURATION, "--rotate-time", NULL, "TIME", AT(config.rotate_time),
     "Begin a new file this often"},
    {NT_OPT_SIZE, "--rotate-size", NULL, "SIZE", AT(config.rotate_size),
     "Begin a new file at this size"},
    {NT_OPT_NUMBER, "--keep", NULL, "N", AT(config.keep),
     "Keep only the newest N rotated files of each process"},
    {NT_OPT_SIZE, "--keep-size", NULL, "SIZE", AT(config.keep_size),
     "Delete the oldest finished traces once the session's traces and snapshots take more"},
    {NT_OPT_TEXT, "--after-each", NULL, "COMMAND", AT(config.after_each),
     "Have the shell run this for each finished file, with its path in NTRACE_FILE, and trace or "
     "snapshot in NTRACE_FILE_KIND"},
    {NT_OPT_CHOICE, "--keep-on", NULL, "always|failure", AT(config.keep_on),
     "With failure, delete the traces if the command succeeds and no event trigger fired"},
    {NT_OPT_TEXT, "--summary", NULL, "FILE", AT(config.summary), "Write the outcome here, as JSON"},
    {NT_OPT_TEXT, "--log", NULL, "FILE", AT(config.log),
     "Append the command's output here; without a command, ntrace's messages"},

    HEADING("When to stop, besides Ctrl-C, Enter, a signal and `ntrace stop`"),
    {NT_OPT_DURATION, "--duration", NULL, "TIME", AT(config.duration),
     "After this long: 30s, 5m, 1h30m or hh:mm:ss"},
    {NT_OPT_LIST, "--stop-on", NULL, "CONDITION", AT(stop_on),
     "When an exception is thrown (exception, or exception=TYPE), a collection pauses the program "
     "that long (gc-pause=TIME), an ASP.NET Core request takes that long (request=TIME), a process "
     "stays above that for 5s (cpu=PERCENT of a core, memory=SIZE), a test runs or the job makes "
     "no progress for that long (hang=TIME), ASP.NET Core has started or the mark `ready` is set "
     "(ready), or whatever started ntrace has gone (parent-exit); "
     "repeatable"},
    {NT_OPT_OPTIONAL, "--stop-on-file", NULL, "FILE", AT(stop_file),
     "When this file is created or touched (default ntrace.stop)"},
    {NT_OPT_TEXT, "--stop-on-event", NULL, "NAME", AT(config.stop_event),
     "On `ntrace stop --event NAME`, or when the Windows event of that name is set"},
    {NT_OPT_FLAG, "--stop-on-newline", NULL, NULL, AT(stop_on_newline),
     "On a newline, whatever stdin is"},
    {NT_OPT_FLAG, "--no-stdin", NULL, NULL, AT(no_stdin), "Never read stdin"},
    {NT_OPT_SIZE, "--max-size", NULL, "SIZE", AT(config.max_size),
     "When this much has been recorded: 64MB, 2GB"},
    {NT_OPT_TEXT, "--stopping-event-provider-name", NULL, "NAME", AT(stopping_event.provider),
     "At the first event of this provider"},
    {NT_OPT_TEXT, "--stopping-event-event-name", NULL, "NAME", AT(stopping_event.name),
     "At its first event of this name, such as Method/JittingStarted"},
    {NT_OPT_TEXT, "--stopping-event-payload-filter", NULL, "FIELD:VALUE,...", AT(payload_filter),
     "At the first such event with these values"},
    {NT_OPT_DURATION, "--stop-delay", NULL, "TIME", AT(config.stop_delay),
     "Record this much longer before a snapshot, or a stop for what happened in a traced process"},

    HEADING("How to stop"),
    {NT_OPT_CHOICE, "--on-stop", NULL, "keep|terminate", AT(config.on_stop),
     "What becomes of a launched command (default: Enter, --duration, --stopping-event-*, hang, "
     "ready and parent-exit terminate it)"},
    {NT_OPT_DURATION, "--kill-after", NULL, "TIME", AT(config.kill_after),
     "Kill a command that outlives its termination this long (default 5s)"},
    {NT_OPT_DURATION, "--stop-timeout", NULL, "TIME", AT(config.stop_timeout),
     "Give up on a rundown after this long without progress (default 30s)"},
    {NT_OPT_DURATION, "--connect-timeout", NULL, "TIME", AT(config.connect_timeout),
     "Give up on a runtime that takes this long to answer (default 10s)"},

    HEADING("The session"),
    {NT_OPT_TEXT, "--session", NULL, "NAME", AT(config.session),
     "Its name, for stop, wait, env, mark and snapshot"},
    {NT_OPT_FLAG, "--detach", NULL, NULL, AT(config.detach),
     "Print the session's name and return, once it is recording"},
    {NT_OPT_FLAG, "--show-child-io", NULL, NULL, AT(show_child_io),
     "Give the terminal's input to the command; Enter then stops nothing"},
    {NT_OPT_FLAG, "--verdict", NULL, NULL, AT(config.gives_verdict),
     "If the command fails, say which test hung or crashed, where and why; --stop-on hang implies "
     "it"},
    {NT_OPT_FLAG, "--strict", NULL, NULL, AT(config.strict),
     "Exit with 2 on a recovered trace, lost events or no .NET process, even if the command "
     "passed"},
    {NT_OPT_END},
};

const char *nt_collect_preset(const void *settings)
{
    const nt_collect_settings *s = settings;

    return s->preset ? presets[s->preset - 1] : NULL;
}

static void forget_last_run(void *settings)
{
    const nt_collect_settings *s = settings;

    if (s->config.session)
        nt_registry_forget_finished(s->config.session);
}

/* The recorder is no child of ours, so it is told who our parent is. */
static int run_front(const nt_collect_settings *s, const nt_strings *words)
{
    nt_strings arguments = {0};
    int exit_code;

    nt_strings_format(&arguments, "%ld", (long)s->config.parent);
    for (size_t i = 0; i < words->count; i++)
        nt_strings_add(&arguments, words->items[i]);
    exit_code = nt_front(s, &arguments);
    nt_strings_free(&arguments);
    return exit_code;
}

static int run(void *settings, const nt_words *words)
{
    nt_collect_settings *s = settings;
    nt_error error;
    int exit_code;

    s->config.parent = uv_os_getppid();
    forget_last_run(s);
    if (nt_collect_plan(s, &words->tail, &error))
        exit_code = nt_complain(&error);
    else
        exit_code = run_front(s, words->all);
    nt_collect_release(s);
    return exit_code;
}

const nt_command nt_collect_command = {
    .name = "collect",
    .summary = "Record traces of a command, a running process, or whatever connects",
    .usage = "[options] -- COMMAND [ARG...]\n[options] -p PID | -n NAME\n"
             "[options] --diagnostic-port ADDRESS[,listen|connect]\n"
             "[options] --dsrouter DEVICE [-- COMMAND [ARG...]]\n[options]",
    .description =
        "Every .NET process that COMMAND starts gets a trace of its own, and ntrace exits "
        "with COMMAND's code. With no target, it listens on a private port and says how to join "
        "it.",
    .examples = "# Trace a program until it ends, or until Enter or Ctrl-C\n"
                "ntrace collect -- dotnet app.dll\n"
                "# Wrap a CI job, and be told which test hung or crashed\n"
                "ntrace collect --preset ci --stop-on hang=2m -o traces/ -- dotnet test\n"
                "# Start in one step of a script, and stop in another\n"
                "ntrace collect -n MyService --session slow --detach\nntrace stop slow\n"
                "# Leave it on in production, and have it save each slow request\n"
                "ntrace collect --preset service -n MyService --follow --snapshot-on request=1s\n"
                "# Find what allocates or waits for locks in a running process\n"
                "ntrace collect -p 4242 --with alloc,locks --duration 30s",
    .options = nt_collect_options,
    .settings_size = sizeof(nt_collect_settings),
    .defaults = &nt_collect_defaults,
    .takes_tail = true,
    .run = run,
    .refused = forget_last_run,
    .preset = nt_collect_preset,
};
