#include "ntrace/profile/analysis.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/os/file.h"

#define USUAL_BUDGET ((size_t)(32 * NT_MB))

typedef struct {
    nt_analysis *analysis;
    const nt_query *query;
    const nt_batch_consumer *consumer;
    nt_trace_header header;
    unsigned pass;
    bool can_repeat;
    bool skimming; /* the first pass has given up on the samples */
    bool given_up; /* the consumer wants no more */
    uint64_t judged;
} analyser;

bool nt_query_can_repeat(const nt_query *query)
{
    return strcmp(query->path, "-") != 0 && nt_path_is_regular(query->path);
}

const char *nt_query_name(const nt_query *query)
{
    return strcmp(query->path, "-") == 0 ? "stdin" : query->path;
}

static void set_fact(char **fact, nt_buf *text)
{
    if (text->length) {
        free(*fact);
        *fact = nt_buf_detach(text);
    }
    nt_buf_free(text);
}

static void add_process(nt_process_facts *facts, const nt_event *event)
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
static void add_runtime(nt_process_facts *facts, const nt_event *event)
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

/* What holds for the whole trace, whatever the window. */
static void add_fact(analyser *a, const nt_event *event, uint64_t time)
{
    nt_analysis *analysis = a->analysis;
    nt_buf text = {0};

    if (nt_methods_want(event)) {
        nt_methods_add(analysis->frames.methods, event);
    } else if (event->type->kind == NT_EVENT_MARK) {
        nt_window_add_mark(&analysis->window, event, time, a->judged);
    } else if (event->type->kind == NT_EVENT_PROCESS_INFO) {
        add_process(&analysis->process, event);
    } else if (event->type->kind == NT_EVENT_RUNTIME_INFO) {
        add_runtime(&analysis->process, event);
    } else if (event->type->kind == NT_EVENT_SEAL) {
        nt_utf16_text(nt_seal_reason(event), &text);
        set_fact(&analysis->process.seal_reason, &text);
    }
}

static void add_event(analyser *a, const nt_event *event, uint64_t time)
{
    nt_analysis *analysis = a->analysis;
    bool is_sample = event->type->kind == NT_EVENT_SAMPLE;

    if (!is_sample && a->pass == 1)
        add_fact(a, event, time);
    a->judged = NT_MAX(a->judged, time);
    if (a->skimming || time > analysis->window.to)
        return;
    if (!is_sample)
        nt_findings_add_wait(&analysis->findings, event, time, analysis->window.from);
    if (time < analysis->window.from)
        return;
    if (is_sample)
        nt_samples_add(&analysis->samples, event, time, analysis->window.from);
    else
        nt_findings_add(&analysis->findings, event, time, analysis->window.from);
}

static void on_event(void *context, const nt_event *event)
{
    analyser *a = context;
    uint64_t time = nt_event_time(&a->header, event);

    if (event->type->kind == NT_EVENT_SAMPLE && nt_window_has(&a->analysis->window, time) &&
        nt_samples_extend(&a->analysis->samples, event, time))
        a->judged = NT_MAX(a->judged, time);
    else
        add_event(a, event, time);
}

static void on_header(void *context, const nt_trace_header *header)
{
    ((analyser *)context)->header = *header;
}

static bool on_block(void *context, const nt_block *block)
{
    analyser *a = context;
    nt_samples *samples = &a->analysis->samples;

    (void)block;
    if (samples->bytes > samples->settings.budget && a->pass > 1) {
        nt_samples_flush(samples);
    } else if (samples->bytes > samples->settings.budget && a->can_repeat) {
        nt_samples_free(samples);
        a->skimming = true;
    }
    return !a->given_up && !samples->too_many_threads;
}

static void on_batch(void *context, const nt_batch *batch)
{
    analyser *a = context;

    if (!a->given_up && !a->consumer->batch(a->consumer->context, a->analysis, batch))
        a->given_up = true;
}

static int read_pass(analyser *a, nt_reading *reading, nt_error *error)
{
    nt_read_options options = {
        .consumer = {.event = on_event, .context = a, .keep_stacks = true},
        .header = on_header,
        .block = on_block,
        .progress = a->query->progress,
        .pass = a->pass + 1,
        /* A trace that is still being recorded must not grow between the passes. */
        .length = a->pass ? a->analysis->reading.stored_bytes : 0,
    };

    a->pass++;
    if (nt_read_trace(a->query->path, &options, reading, error))
        return -1;
    if (a->analysis->samples.too_many_threads)
        return nt_fail(error, NT_E_LIMIT, "%s has samples of more than %s threads",
                       a->analysis->path, nt_show_count(NT_MAX_THREADS).text);
    return 0;
}

static int read_again(analyser *a, nt_error *error)
{
    nt_analysis *analysis = a->analysis;
    nt_reading again = {0};
    int result;

    nt_samples_free(&analysis->samples);
    nt_findings_free(&analysis->findings);
    analysis->samples.settings.keep_apart = nt_frames_vary(&analysis->frames);
    a->skimming = false;
    result = read_pass(a, &again, error);
    nt_reading_free(&again);
    return result;
}

static int analyse(analyser *a, nt_error *error)
{
    nt_analysis *analysis = a->analysis;
    bool doubtful;

    if (nt_window_open(&analysis->window, a->query->from, a->query->to, error) ||
        read_pass(a, &analysis->reading, error))
        return -1;
    analysis->duration = a->judged;
    if (nt_window_close(&analysis->window, analysis->duration, a->can_repeat, error))
        return -1;
    nt_methods_index(analysis->frames.methods);
    doubtful = analysis->window.moved_late || nt_samples_are_ambiguous(&analysis->samples);
    if ((a->skimming || (doubtful && a->can_repeat)) && read_again(a, error))
        return -1;
    nt_samples_finish(&analysis->samples, analysis->window.to);
    nt_locks_check(&analysis->findings.lock_waits, &analysis->samples, &analysis->frames,
                   analysis->window.from);
    nt_findings_close(&analysis->findings, &analysis->frames, &analysis->window);
    return 0;
}

int nt_analyse(nt_analysis *analysis, const nt_query *query, const nt_batch_consumer *consumer,
               nt_error *error)
{
    analyser a = {analysis, query, consumer, .can_repeat = nt_query_can_repeat(query)};

    *analysis = (nt_analysis){.path = nt_query_name(query), .frames.methods = nt_methods_new()};
    analysis->samples.settings = (nt_sample_settings){
        .header = &a.header,
        .frames = &analysis->frames,
        .detail = consumer->detail,
        .managed_only = query->managed_only,
        .budget = query->budget ? query->budget : USUAL_BUDGET,
        .deliver = on_batch,
        .context = &a,
    };
    return analyse(&a, error);
}

void nt_analysis_free(nt_analysis *analysis)
{
    nt_reading_free(&analysis->reading);
    nt_window_free(&analysis->window);
    free(analysis->process.command);
    free(analysis->process.platform);
    free(analysis->process.runtime);
    free(analysis->process.seal_reason);
    nt_frames_free(&analysis->frames);
    nt_samples_free(&analysis->samples);
    nt_findings_free(&analysis->findings);
}
