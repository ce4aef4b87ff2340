/*
 * The runtime collects, and writes an event for every object and reference, before it so much as
 * accepts the session. So all must fit in its buffer, whose size is the one bound on the harm.
 */
#include "ntrace/record/heap_snapshot.h"

#include "capture/stand_in.h"
#include "ntrace/base/units.h"
#include "ntrace/control/registry.h"
#include "ntrace/inspect/heap_survey.h"
#include "ntrace/os/file.h"
#include "ntrace/os/limits.h"
#include "ntrace/os/process_usage.h"

#define KEYWORDS (NT_KEYWORD_GC | UINT64_C(0x900000)) /* collect, and list what is left */
#define TYPE_NAMES UINT64_C(0x1080000)

#define LARGEST_BUFFER (4095 * NT_MB) /* that a runtime takes */
#define LEAST_BUFFER (16 * NT_MB)
#define BLIND_BUFFER (256 * NT_MB) /* where its room is not known: what any trace may take */
#define BYTES_OF_AN_OBJECT 50      /* in events, with a reference and a half */
#define MOST_OBJECTS UINT64_C(80000000)

/* How long the runtime may be silent. Far more than a pause takes, since a stall is no harm. */
#define LEAST_PATIENCE (60 * NT_SECOND)
#define PATIENCE_FOR_A_BYTE 100 /* nanoseconds */
#define TURN_STEP_MS 20

typedef struct {
    nt_heap_survey *survey;
    uint64_t resident, buffer, patience;
    nt_eventpipe_session *session;
    nt_decoder *decoder;
    nt_timer *silence;
} taking;

uint64_t nt_resident_memory(uv_pid_t pid)
{
    nt_process_meter *meter = pid ? nt_process_meter_open(pid, false) : NULL;
    nt_process_usage usage = {0};

    if (meter)
        nt_process_meter_read(meter, &usage);
    nt_process_meter_close(meter);
    return usage.memory;
}

/*
 * A third of the room is left to the process. We need less than the buffer, and only as that is
 * freed, so this also holds if we are in the same container.
 */
static int plan(taking *t, const nt_heap_request *request, nt_error *error)
{
    uv_pid_t pid = request->pid;
    bool counts = nt_heap_survey_reads_memory(t->survey);
    uint64_t objects = counts ? nt_heap_survey_count(t->survey) : t->resident / BYTES_OF_AN_OBJECT;
    uint64_t needed = LEAST_BUFFER + objects * BYTES_OF_AN_OBJECT;
    const char *limit = "";
    uint64_t room = pid ? nt_spare_memory(pid, &limit) : UINT64_MAX;
    uint64_t most = request->buffer ? request->buffer : pid ? LARGEST_BUFFER : BLIND_BUFFER;
    uint64_t spare = NT_MIN(room / 3 * 2, LARGEST_BUFFER);

    t->buffer = NT_MIN(spare, most);
    t->patience = LEAST_PATIENCE + (pid ? needed : t->buffer) * PATIENCE_FOR_A_BYTE;
    if (request->patience)
        t->patience = request->patience;
    if (counts && objects > MOST_OBJECTS)
        return nt_fail(error, NT_E_NO_SESSION,
                       "was left alone: it has %s objects, and a snapshot can list %s",
                       nt_show_count(objects).text, nt_show_count(MOST_OBJECTS).text);
    if (NT_MIN(needed, LARGEST_BUFFER) > spare)
        return nt_fail(error, NT_E_NO_ROOM,
                       "was left alone: a snapshot %s about %s in it and half as much to spare, "
                       "and %s leaves only %s",
                       counts ? "needs" : "may need", nt_show_size(needed).text, limit,
                       nt_show_size(room).text);
    return 0;
}

static void on_event(void *context, const nt_event *event)
{
    taking *t = context;

    nt_heap_survey_add(t->survey, event,
                       nt_trace_time(&nt_decoder_tally(t->decoder)->header, event->timestamp));
}

/* It is stopped at once, since any other session's start or end would have the heap listed anew. */
static void on_bytes(void *owner)
{
    taking *t = owner;

    nt_timer_start(t->silence, t->patience);
    nt_eventpipe_session_input(t->session, NT_INPUT_STOP);
    nt_eventpipe_session_input(t->session, NT_INPUT_PROGRESS);
    nt_eventpipe_session_decode(t->session, t->decoder);
}

static void on_silence(void *owner)
{
    nt_eventpipe_session_input(((taking *)owner)->session, NT_INPUT_GIVE_UP);
}

static void on_closed(void *owner)
{
    uv_stop(nt_runtime_loop(((taking *)owner)->session->runtime));
}

static int ask(taking *t, const char *address, uint64_t keywords, nt_error *error)
{
    nt_provider provider = {NT_RUNTIME_PROVIDER, keywords, NT_LEVEL_INFORMATIONAL};
    nt_eventpipe_session_options options = {
        {&provider, 1, (uint32_t)(t->buffer / NT_MB), .no_stacks = true},
        t->patience,
        t->patience,
        on_bytes,
        on_closed,
        t};
    nt_runtime *runtime;
    uv_loop_t loop;
    int result = 0;

    nt_decoder_restart(t->decoder);
    uv_loop_init(&loop);
    runtime = nt_runtime_new(&loop, address);
    t->session = nt_eventpipe_session_open(runtime, &options);
    t->silence = nt_timer_new(&loop, on_silence, t);
    nt_timer_start(t->silence, t->patience);
    while (t->session->state != NT_STATE_CLOSED)
        uv_run(&loop, UV_RUN_ONCE);
    if (t->session->refusal)
        result = nt_fail(error, NT_E_NO_SESSION, "%s", t->session->refusal);
    else if (t->session->closed_by != NT_INPUT_STREAM_END)
        result = nt_fail(error, NT_E_NO_SESSION, "was silent for %s; `ntrace stack` may show why",
                         nt_show_duration(t->patience).text);
    else if (!nt_decoder_tally(t->decoder)->ended)
        result = nt_fail(error, NT_E_NO_SESSION, "ended before it had listed its heap");
    nt_timer_free(t->silence);
    nt_eventpipe_session_free(t->session);
    nt_runtime_drop(runtime);
    nt_loop_finish(&loop);
    return result;
}

static int take(taking *t, const nt_heap_request *request, nt_heap_summary *heap, nt_error *error)
{
    const char *address = request->address;
    const nt_tally *tally = nt_decoder_tally(t->decoder);

    if (plan(t, request, error))
        return -1;
    /* A runtime names each type only once, until it has had a session that asks for none. */
    if (nt_heap_survey_reads_memory(t->survey) ? ask(t, address, KEYWORDS, error)
                                               : ask(t, address, NT_KEYWORD_LOADER, error) ||
                                                     ask(t, address, KEYWORDS | TYPE_NAMES, error))
        return -1;
    if (!nt_heap_survey_close(t->survey, tally->lost > 0, heap))
        return nt_fail(error, NT_E_NO_SESSION, "has listed no objects: %s",
                       tally->lost ? "it had too little memory to spare"
                                   : "its runtime cannot do that");
    heap->facts.resident = t->resident;
    return 0;
}

/* Two lists at once would both count on the same room. The turn lasts until `lock` is closed. */
static bool await_turn(uv_file *lock, uint64_t patience)
{
    char *folder = nt_registry_open(&(nt_error){0});
    char *path = folder ? nt_path_join(folder, "heap.lock") : NULL;
    uint64_t deadline = uv_hrtime() + (patience ? patience : LEAST_PATIENCE);

    *lock = path ? nt_file_open(path, UV_FS_O_RDWR | UV_FS_O_CREAT) : UV_ENOENT;
    free(folder);
    free(path);
    for (; *lock >= 0 && nt_file_lock(*lock, false) == UV_EBUSY; uv_sleep(TURN_STEP_MS))
        if (uv_hrtime() > deadline)
            return false;
    return true;
}

int nt_take_heap(const nt_heap_request *request, nt_heap_summary *heap, nt_error *error)
{
    uv_pid_t pid = request->pid;
    taking t = {0};
    uv_file lock;
    int result;

    if (pid && nt_process_stays_frozen(pid))
        return nt_fail(error, NT_E_NO_SESSION, "process %d is stopped, so it cannot list its heap",
                       (int)pid);
    t = (taking){nt_heap_survey_new(pid), nt_resident_memory(pid)};
    t.decoder = nt_decoder_new(&(nt_consumer){.event = on_event, .context = &t});
    result = await_turn(&lock, request->patience)
                 ? take(&t, request, heap, error)
                 : nt_fail(error, NT_E_NO_SESSION,
                           "was left alone: another ntrace is still listing a heap");
    nt_file_close(lock);
    nt_decoder_free(t.decoder);
    nt_heap_survey_free(t.survey);
    if (result && pid)
        return nt_fail(error, error->kind, "process %d %s", (int)pid, error->text);
    return result
               ? nt_fail(error, error->kind, "the runtime at %s %s", request->address, error->text)
               : 0;
}

void nt_heap_encode(const nt_heap_summary *heap, const nt_identity *identity, nt_buf *out)
{
    uint64_t now = uv_hrtime();
    nt_event_queue marks = {0}, facts = {NT_HEAPS_THREAD};

    nt_event_queue_add_heap(&facts, now, heap);
    nt_stand_in_encode(&(nt_stand_in){identity, now - heap->facts.pause, now, .marks = &marks,
                                      .facts = &facts, .kinds = "heap-alone"},
                       out);
    nt_event_queue_free(&facts);
}
