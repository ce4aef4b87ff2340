#include "inspections.h"

#include "event_queue.h"
#include "ntrace/base/units.h"
#include "ntrace/diagnose/examine.h"
#include "ntrace/export/inspection.h"

#define DEADLINE (5 * NT_SECOND)

/* The worker's. It outlives its source if that has given up on it. */
typedef struct {
    nt_inspections *source; /* NULL then */
    uv_pid_t pid;
    char *name;
    nt_secrets secrets;
    uint64_t time;
    nt_buf json; /* empty after a failure */
} task;

struct nt_inspections {
    nt_event_source source;
    nt_trace_stream *stream;
    nt_work_queue *work;
    const nt_identity *identity;
    nt_callback *changed;
    void *owner;
    nt_event_queue queue;
    uint64_t latest; /* the time of the last that was queued */
    nt_timer *deadline;
    task *task;
};

static void inspect(void *context)
{
    task *t = context;
    nt_inspection inspection = {0};
    nt_error ignored;
    nt_inspector *inspector;

    if (uv_hrtime() - t->time > DEADLINE) /* it has waited behind others, and been given up */
        return;
    inspector = nt_inspector_open(t->pid, &ignored);
    if (inspector && !nt_examine(inspector, &inspection, &ignored)) {
        nt_inspection_present(&inspection, t->name, &t->secrets);
        nt_inspection_store(&t->json, &inspection);
    }
    nt_inspection_free(&inspection);
    nt_inspector_close(inspector);
}

void nt_inspections_add(nt_inspections *inspections, uint64_t time, const nt_buf *json)
{
    inspections->latest = NT_MAX(inspections->latest, time);
    nt_event_queue_add_inspection(&inspections->queue, inspections->latest, json);
    nt_trace_stream_expect_events(inspections->stream);
}

static void let_go(nt_inspections *inspections)
{
    if (inspections->task)
        inspections->task->source = NULL;
    inspections->task = NULL;
    nt_timer_stop(inspections->deadline);
}

static void end_task(void *owner)
{
    nt_inspections *inspections = owner;

    let_go(inspections);
    inspections->changed(inspections->owner);
}

static void on_inspected(void *context)
{
    task *t = context;

    if (t->source) {
        nt_inspections_add(t->source, t->time, &t->json);
        end_task(t->source);
    }
    nt_secrets_free(&t->secrets);
    nt_buf_free(&t->json);
    free(t->name);
    free(t);
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    nt_inspections *inspections = NT_OWNER(source, nt_inspections, source);
    bool had_any = inspections->queue.entries.length > 0;
    bool has_more = nt_event_queue_inject(&inspections->queue, stream, until);

    if (had_any && !has_more)
        inspections->changed(inspections->owner);
    return has_more;
}

static void free_source(nt_event_source *source)
{
    nt_inspections *inspections = NT_OWNER(source, nt_inspections, source);

    let_go(inspections);
    nt_timer_free(inspections->deadline);
    nt_event_queue_free(&inspections->queue);
    free(inspections);
}

nt_inspections *nt_inspections_new(nt_trace_stream *stream, nt_work_queue *work,
                                   const nt_identity *identity, nt_callback *changed, void *owner)
{
    nt_inspections *inspections = nt_alloc(1, sizeof(*inspections));

    *inspections = (nt_inspections){
        {.inject = inject, .free = free_source}, stream, work, identity, changed, owner};
    inspections->queue.capture_thread = NT_INSPECTIONS_THREAD;
    inspections->deadline = nt_timer_new(work->loop, end_task, inspections);
    nt_trace_stream_add_source(stream, &inspections->source);
    return inspections;
}

void nt_inspections_take(nt_inspections *inspections)
{
    task *t;

    if (!inspections || inspections->task)
        return;
    t = inspections->task = nt_alloc(1, sizeof(*t));
    *t = (task){inspections, (uv_pid_t)inspections->identity->pid,
                nt_strdup(inspections->identity->name), .time = uv_hrtime()};
    nt_secrets_add_all(&t->secrets, &inspections->identity->secrets);
    nt_timer_start(inspections->deadline, DEADLINE);
    nt_work_queue_add(inspections->work, inspect, on_inspected, t);
}

void nt_inspections_give_up(nt_inspections *inspections)
{
    if (nt_inspections_are_reading(inspections))
        end_task(inspections);
}

bool nt_inspections_are_reading(const nt_inspections *inspections)
{
    return inspections && inspections->task;
}

bool nt_inspections_are_pending(const nt_inspections *inspections)
{
    return inspections && (inspections->task || inspections->queue.entries.length);
}
