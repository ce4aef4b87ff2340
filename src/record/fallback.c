/*
 * A brief session of thread samples, with a rundown, is sealed and read as any trace is. Nothing
 * harmless makes a runtime tell of the locks and awaits that it already has.
 */
#include "ntrace/record/fallback.h"

#include <inttypes.h>
#include <string.h>

#include "capture/event_queue.h"
#include "ntrace/base/units.h"
#include "ntrace/diagnose/sampled.h"
#include "ntrace/ipc/probe.h"
#include "ntrace/native/aot.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process_root.h"
#include "ntrace/os/signals.h"
#include "ntrace/os/threads.h"

#define LONGEST_SILENCE (5 * NT_SECOND)
#define LONGEST_SESSION (60 * NT_SECOND)

/* The runtime's sampling thread must get a turn. On a crowded machine that takes further tries. */
#define SHORTEST_SAMPLING (20 * NT_MILLISECOND)
#define LONGEST_SAMPLING NT_SECOND

static const nt_provider sampler = {.name = NT_SAMPLE_PROVIDER, .level = NT_LEVEL_INFORMATIONAL};

typedef struct {
    uv_loop_t loop;
    nt_runtime *runtime;
    nt_identity *identity;
    nt_probe *probe;
    nt_error error;

    nt_eventpipe_session *session;
    nt_trace_stream *stream;
    nt_event_source source; /* of our own events */
    nt_event_queue queue;
    nt_timer *enough, *deadline;
    uint64_t length; /* of the sampling, in nanoseconds */
    nt_buf trace;
    bool is_over;

    nt_thread_clocks *clocks; /* NULL unless the process is local */
    nt_map cpu_times, names;  /* by thread; the names are numbers in `texts`, from 1 */
    nt_pool texts;
} asking;

static void run_until_over(asking *a)
{
    for (a->is_over = false; !a->is_over && !a->error.kind;)
        uv_run(&a->loop, UV_RUN_ONCE);
}

static void on_signal(void *owner, nt_signal_kind kind, int number)
{
    (void)number;
    if (kind == NT_SIGNAL_STOP)
        nt_fail(&((asking *)owner)->error, NT_E_NO_SESSION,
                "had not answered before the interrupt");
}

static void on_probed(void *owner, const nt_reply *reply, nt_identity identity)
{
    asking *a = owner;
    char *why = reply->unanswered ? nt_reply_explain(reply) : NULL;

    if (why)
        nt_fail(&a->error, NT_E_NO_SESSION, "%s", why);
    *a->identity = identity;
    a->probe = NULL;
    a->is_over = true;
    free(why);
}

/* The session. */

static void on_usage(void *context, const nt_thread_usage *usage)
{
    asking *a = context;

    *nt_map_at(&a->cpu_times, usage->id) = usage->user + usage->kernel + usage->queued;
    if (usage->new_name)
        *nt_map_at(&a->names, usage->id) = nt_intern_text(&a->texts, usage->new_name) + UINT64_C(1);
}

static void on_bytes(void *owner)
{
    asking *a = owner;

    nt_trace_stream_advance(a->stream);
    if (a->session->state == NT_STATE_STREAMING && !nt_timer_is_running(a->enough))
        nt_timer_start(a->enough, a->length);
}

static void on_enough(void *owner)
{
    asking *a = owner;

    if (a->clocks)
        nt_thread_clocks_read(a->clocks, true, on_usage, a);
    nt_eventpipe_session_input(a->session, NT_INPUT_STOP);
}

/* A session waits for ever for a runtime that is suspended at its start. */
static void on_deadline(void *owner)
{
    asking *a = owner;

    nt_eventpipe_session_input(a->session, NT_INPUT_GIVE_UP);
}

static void on_closed(void *owner)
{
    asking *a = owner;

    a->is_over = true;
    uv_stop(&a->loop);
}

static void on_output(void *owner, const void *bytes, size_t length)
{
    asking *a = owner;

    if (!a->trace.length)
        nt_timer_start(a->deadline, LONGEST_SESSION);
    nt_buf_add(&a->trace, bytes, length);
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    return nt_event_queue_inject(&NT_OWNER(source, asking, source)->queue, stream, until);
}

static void leave_stream(nt_event_source *source)
{
    nt_event_queue_free(&NT_OWNER(source, asking, source)->queue);
}

/* NativeAOT has no rundown. This lets the seal name its methods. */
static void note_aot_program(asking *a)
{
    nt_aot_program program = nt_aot_program_of((uv_pid_t)a->identity->pid);

    if (program.path)
        nt_event_queue_add_own(
            &a->queue, 0,
            (nt_own_event){NT_EVENT_AOT_PROGRAM, .aot_note = {program.start, program.size,
                                                              program.path, program.build_id}});
    nt_aot_program_free(&program);
}

static void check_ending(asking *a)
{
    if (a->session->refusal)
        nt_fail(&a->error, NT_E_NO_SESSION, "%s", a->session->refusal);
    else if (a->session->closed_by != NT_INPUT_STREAM_END)
        nt_fail(&a->error, NT_E_NO_SESSION, "does not answer on its diagnostic socket");
    else if (!nt_trace_stream_session_tally(a->stream)->ended)
        nt_fail(&a->error, NT_E_NO_SESSION, "ended before it had answered");
}

/* Returns whether the trace has any sample. */
static bool record(asking *a)
{
    nt_eventpipe_session_options options = {
        {&sampler, 1, .buffer_mb = 256, .rundown_keywords = NT_USUAL_RUNDOWN},
        LONGEST_SILENCE,
        LONGEST_SILENCE,
        on_bytes,
        on_closed,
        a};
    bool has_samples;

    nt_buf_resize(&a->trace, 0);
    a->session = nt_eventpipe_session_open(a->runtime, &options);
    a->stream = nt_trace_stream_new(
        a->session,
        &(nt_trace_stream_options){on_output, .owner = a, .secrets = &a->identity->secrets});
    a->source = (nt_event_source){.inject = inject, .free = leave_stream};
    a->queue.capture_thread = NT_JOB_THREAD;
    nt_trace_stream_add_source(a->stream, &a->source);
    if (a->identity->is_local) {
        note_aot_program(a);
        a->clocks = nt_thread_clocks_new((uv_pid_t)a->identity->pid, false);
    }
    nt_timer_start(a->deadline, LONGEST_SILENCE);
    run_until_over(a);
    if (!a->error.kind) {
        nt_trace_stream_finish(a->stream);
        check_ending(a);
    }
    has_samples = nt_trace_stream_session_tally(a->stream)->samples > 0;
    nt_timer_stop(a->enough);
    nt_thread_clocks_free(a->clocks);
    nt_trace_stream_free(a->stream);
    nt_eventpipe_session_free(a->session);
    return has_samples;
}

/* From the trace to the inspection. */

/* So brief a trace has no clocks and no names of threads. */
static void add_usage(const asking *a, nt_analysis *analysis)
{
    for (size_t i = 0; i < analysis->last_seen.count; i++) {
        nt_thread *thread = &analysis->profile.threads[i];
        uint64_t name = nt_map_get(&a->names, thread->id);

        analysis->last_seen.threads[i].is_busy =
            nt_map_get(&a->cpu_times, thread->id) > a->length / 2;
        if (name && !thread->name)
            thread->name = nt_strdup(nt_pool_text(&a->texts, (uint32_t)(name - 1)));
    }
}

static int read_trace(const asking *a, const char *path, nt_inspection *inspection, nt_error *error)
{
    nt_process_root root = a->identity->is_local ? nt_process_root_hold((uv_pid_t)a->identity->pid)
                                                 : (nt_process_root){0};
    nt_seal_request seal = {path, .reason = "", .root = root.path, .tops_up = true};
    nt_seal_result sealed;
    nt_analysis analysis = {0};
    int result = nt_seal(&seal, &sealed, error) ||
                 nt_analyse(&analysis, &(nt_query){path}, &(nt_batch_consumer){0}, error);

    if (!result) {
        add_usage(a, &analysis);
        nt_inspection_of_trace(&analysis, inspection);
    }
    nt_analysis_free(&analysis);
    nt_process_root_release(&root);
    return result;
}

/* The seal and the analysis read only files. Signals wait until this one has gone again. */
static void read_through_file(asking *a, nt_inspection *inspection)
{
    char folder[4096] = ".";
    char *stem, *path;
    uv_file file = -1;
    int fault;

    uv_os_tmpdir(folder, &(size_t){sizeof(folder)});
    stem = nt_path_join(folder, "ntrace-stack");
    path = nt_path_temporary(stem);
    if (!(fault = nt_file_create_private(path))) {
        file = nt_file_open(path, UV_FS_O_WRONLY);
        fault = file < 0 ? file : nt_file_write(file, a->trace.data, a->trace.length, 0);
        nt_file_close(file);
        if (!fault && read_trace(a, path, inspection, &a->error))
            nt_fail(&a->error, NT_E_IO, "gave an answer that cannot be read: %s", a->error.text);
        nt_file_remove(path);
    }
    if (fault)
        nt_fail(&a->error, NT_E_IO, "has answered, but %s cannot hold that: %s; set TMPDIR", folder,
                uv_strerror(fault));
    free(stem);
    free(path);
}

static void ask(asking *a, const char *address, nt_inspection *inspection)
{
    nt_signals *signals = nt_signals_watch(&a->loop, 0, on_signal, a);

    a->runtime = nt_runtime_new(&a->loop, address);
    a->enough = nt_timer_new(&a->loop, on_enough, a);
    a->deadline = nt_timer_new(&a->loop, on_deadline, a);
    if (!a->identity->name) {
        a->probe = nt_probe_start(a->runtime, LONGEST_SILENCE, on_probed, a);
        run_until_over(a);
    }
    for (a->length = SHORTEST_SAMPLING; !a->error.kind && !record(a); a->length *= 8)
        if (!a->error.kind && a->length >= LONGEST_SAMPLING)
            nt_fail(&a->error, NT_E_NO_SESSION, "sent no sample of any thread");
    if (!a->error.kind)
        read_through_file(a, inspection);
    nt_probe_cancel(a->probe);
    nt_timer_free(a->enough);
    nt_timer_free(a->deadline);
    nt_runtime_drop(a->runtime);
    nt_signals_give_back(signals);
}

int nt_inspect_by_eventpipe(const char *address, nt_identity *identity, nt_inspection *inspection,
                            nt_error *error)
{
    asking a = {.identity = identity};

    if (identity->is_local && nt_process_stays_frozen((uv_pid_t)identity->pid)) {
        nt_node_add(inspection, (nt_node){NT_NODE_PROCESS, NT_IS_STOPPED, identity->pid,
                                          .label = identity->name,
                                          .steady = NT_LASTING_FREEZE_MS * NT_MILLISECOND});
        inspection->gaps = NT_LACKS_STACKS;
    } else {
        uv_loop_init(&a.loop);
        ask(&a, address, inspection);
        nt_loop_finish(&a.loop);
    }
    nt_buf_free(&a.trace);
    nt_map_free(&a.cpu_times);
    nt_map_free(&a.names);
    nt_pool_free(&a.texts);
    if (a.error.kind && identity->is_local)
        return nt_fail(error, a.error.kind, "process %" PRIu64 " %s", identity->pid, a.error.text);
    if (a.error.kind)
        return nt_fail(error, a.error.kind, "the runtime at %s %s", address, a.error.text);
    inspection->pid = (uint32_t)identity->pid;
    inspection->time = uv_hrtime();
    inspection->gaps |= NT_LACKS_OWNERS | NT_LACKS_AWAITS | NT_LACKS_OUTSIDE;
    return 0;
}
