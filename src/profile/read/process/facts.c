/* The collector of what a trace says of the program that ran, its job, and how it was recorded. */
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/os/file.h"

#include "../threads/clocks.h"

#define LONGEST_INTERVAL (86400 * NT_SECOND)

/* Replaces `fact` unless the text is empty, and leaves the text empty. */
static void set_fact(char **fact, nt_buf *text)
{
    if (text->length) {
        free(*fact);
        *fact = nt_buf_detach(text);
    }
    nt_buf_free(text);
}

static void add_process(nt_process *facts, const nt_event *event)
{
    nt_process_event process = nt_read_process_event(event);
    nt_buf text = {0};

    nt_utf16_text(process.command_line, &text);
    set_fact(&facts->command, &text);
    nt_utf16_text(process.os, &text);
    if (text.length && process.architecture.count) {
        nt_buf_putc(&text, ' ');
        nt_buf_add_from_utf16(&text, process.architecture.units, process.architecture.count);
    }
    set_fact(&facts->platform, &text);
}

/* The folder of a shared runtime has its version, which .NET Core 3.1 misstates in the event. */
static void add_runtime(nt_process *facts, const nt_event *event)
{
    static const char shared[] = "Microsoft.NETCore.App";
    nt_runtime_event runtime = nt_read_runtime_event(event);
    nt_buf path = {0}, text = {0};
    const char *folder = strstr(nt_utf16_text(runtime.path, &path), shared);

    if (folder && strspn(folder + strlen(shared), "/\\") == 1)
        nt_buf_add(&text, folder + sizeof(shared), strcspn(folder + sizeof(shared), "/\\"));
    else if (runtime.major >= 5)
        nt_buf_printf(&text, "%u.%u", (unsigned)runtime.major, (unsigned)runtime.minor);
    set_fact(&facts->runtime, &text);
    nt_buf_free(&path);
}

static void add_to_log(nt_process_log *log, const nt_event *event)
{
    nt_job_process news = nt_read_own_event(event, NULL).job_process;

    if (news.ending > NT_ENDING_SIGNAL)
        news.ending = NT_ENDING_UNKNOWN;
    nt_process_log_add(log, &news);
    nt_job_process_free(&news);
}

static void set_text(char **field, const char *text)
{
    free(*field);
    *field = nt_strdup(text);
}

static void add_sampling(nt_analysis *analysis, nt_sampling sampling)
{
    bool is_sparse = sampling.thread_interval > NT_MILLISECOND;

    analysis->profile.interval = is_sparse ? NT_MIN(sampling.thread_interval, LONGEST_INTERVAL) : 0;
    analysis->cpu.is_by_interrupts = sampling.is_by_interrupts;
    analysis->cpu.covers_kernel = sampling.has_kernel_frames || sampling.is_by_interrupts;
    analysis->cpu.source = sampling.cpu_interval ? NT_CPU_SAMPLED : NT_CPU_ESTIMATE;
    set_text(&analysis->cpu.advice, *sampling.advice ? sampling.advice : NULL);
}

/* It is the first event of its file. */
static void add_trigger(nt_pass *pass, nt_trigger_note note)
{
    nt_trigger *trigger = &pass->analysis->trigger;

    trigger->from = note.from;
    trigger->fired = note.fired;
    set_text(&trigger->condition, note.condition);
    set_text(&trigger->what, note.what);
    if (pass->query->opens_on_trigger && !pass->query->from && !pass->query->to && !pass->latest)
        pass->profile->window.from = trigger->from;
}

static void add_note(nt_pass *pass, const nt_event *event)
{
    nt_analysis *analysis = pass->analysis;
    nt_buf texts = {0};
    nt_own_event own = nt_read_own_event(event, &texts);

    if (own.kind == NT_EVENT_SAMPLING) {
        add_sampling(analysis, own.sampling);
    } else if (own.kind == NT_EVENT_TRIGGER) {
        add_trigger(pass, own.trigger_note);
    } else if (own.kind == NT_EVENT_SEAL && *own.seal_note.reason) {
        set_text(&analysis->seal_reason, own.seal_note.reason);
    } else if (own.kind == NT_EVENT_RECORDING) {
        set_text(&analysis->recorded, own.recording_note.kinds);
        set_text(&analysis->ignored_requests, own.recording_note.ignored_requests);
    } else if (own.kind == NT_EVENT_AOT_PROGRAM) {
        set_text(&analysis->aot_program, own.aot_note.path);
    }
    nt_buf_free(&texts);
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    nt_pass *pass = *(nt_pass **)self;
    nt_analysis *analysis = pass->analysis;
    nt_event_kind kind = event->type->kind;

    if (kind == NT_EVENT_PROCESS_INFO) {
        add_process(pass->profile->processes, event);
    } else if (kind == NT_EVENT_RUNTIME_INFO) {
        add_runtime(pass->profile->processes, event);
    } else if (kind == NT_EVENT_PROCESS) {
        add_to_log(&analysis->processes, event);
    } else if (kind == NT_EVENT_MARK) {
        nt_window_add_mark(&pass->profile->window, event, time, pass->latest);
    } else if (kind == NT_EVENT_SERVER_READY) {
        analysis->server_ready = analysis->server_ready ? analysis->server_ready : time;
    } else {
        add_note(pass, event);
    }
}

/* After its command line, or failing that after the trace at `path`. */
static void name_process(nt_process *process, const nt_process_log *log, const char *path)
{
    const nt_job_process *own = nt_process_log_own(log);
    const char *file = nt_path_name(path);
    nt_buf valid = {0};

    /* The recorder saw the whole command line, even of a process that was killed. */
    if (own && *own->command && !process->command)
        process->command = nt_strdup(own->command);
    if (own)
        process->name = nt_name_of_command(own->command);
    if (!process->name && process->command)
        process->name = nt_name_of_command(process->command);
    if (!process->name && own && *own->name)
        process->name = nt_strdup(own->name);
    if (process->name)
        return;
    nt_buf_add_valid_utf8(&valid, file, strlen(file));
    process->name = nt_buf_detach(&valid);
}

static void end(void *self)
{
    nt_pass *pass = *(nt_pass **)self;
    nt_analysis *analysis = pass->analysis;
    nt_cpu_facts *cpu = &analysis->cpu;
    size_t clock_count;

    pass->profile->start_time = pass->header.start_time;
    pass->profile->processes->pid =
        analysis->pid ? analysis->pid : analysis->reading.tally.header.pid;
    name_process(pass->profile->processes, &analysis->processes, analysis->path);
    nt_address_names_learn(&pass->names, pass->profile->processes->name);
    if (pass->header.is_shared && analysis->reading.tally.cpu_samples) {
        cpu->source = NT_CPU_SAMPLED;
        cpu->covers_kernel = true;
    }
    nt_all_clocks(pass, &clock_count);
    if (!nt_wants_rows(&pass->rows, NT_METRIC_CPU) ||
        (cpu->source == NT_CPU_ESTIMATE && !clock_count))
        cpu->source = NT_CPU_NONE;
}

const nt_collector nt_facts_collector = {
    .size = sizeof(nt_pass *),
    .scope = NT_WHOLE_TRACE,
    .events = NT_KIND(PROCESS_INFO) | NT_KIND(RUNTIME_INFO) | NT_KIND(PROCESS) | NT_KIND(MARK) |
              NT_KIND(SAMPLING) | NT_KIND(TRIGGER) | NT_KIND(SEAL) | NT_KIND(RECORDING) |
              NT_KIND(AOT_PROGRAM) | NT_KIND(SERVER_READY),
    .add = add,
    .end = end,
};
