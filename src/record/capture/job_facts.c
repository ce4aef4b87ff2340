#include "job_facts.h"

#include "ntrace/base/units.h"
#include "ntrace/native/aot.h"

/* A runtime ends its stream a little before its process ends. */
#define EXIT_TIMEOUT NT_SECOND
#define EXIT_STEP (5 * NT_MILLISECOND)

typedef enum {
    FOLLOWING,
    AWAITING_EXIT,
    READING_REPORT,
    HAS_REPORT,
    GATHERED
} stage;

struct nt_job_facts {
    nt_event_source source;
    const nt_job_facts_context *context;
    nt_callback *changed;
    void *owner;
    nt_member *member;
    nt_event_queue queue;
    nt_timer *next_look;
    stage stage;
    uint64_t deadline; /* uv_hrtime() */

    nt_trace_stream *stream;
    const nt_record_config *config;
    uv_pid_t pid;
    bool knows_program, has_file;

    /* A worker's, while it reads. */
    nt_aot_program program;
    char *report_path;
    nt_crash_report report;
    bool has_crashed;
};

/* A time of 0 puts an event at the end of what the file holds, without making that any longer. */
static void add_event(nt_event_queue *queue, nt_own_event own)
{
    nt_event_queue_add_own(queue, 0, own);
}

static void add_process(void *queue, const nt_job_process *process)
{
    add_event(queue, (nt_own_event){NT_EVENT_PROCESS, .job_process = *process});
}

void nt_job_facts_tell(nt_census *census, nt_member *member, nt_crash_report *report,
                       nt_event_queue *queue)
{
    nt_census_tell(census, member, true, add_process, queue);
    if (!report)
        return;
    report->crash.thread = report->thread;
    add_event(queue, (nt_own_event){NT_EVENT_CRASH, .crash = report->crash});
    for (size_t i = 0; i < report->count; i++) {
        report->frames[i].thread = report->thread;
        add_event(queue, (nt_own_event){NT_EVENT_CRASH_FRAME, .crash_frame = report->frames[i]});
    }
}

static void add_program(nt_job_facts *facts)
{
    const nt_aot_program *program = &facts->program;

    if (!facts->has_file || !facts->knows_program || !program->path)
        return;
    add_event(&facts->queue,
              (nt_own_event){NT_EVENT_AOT_PROGRAM, .aot_note = {program->start, program->size,
                                                                program->path, program->build_id}});
    nt_trace_stream_expect_events(facts->stream);
}

static void read_program(void *context)
{
    nt_job_facts *facts = context;

    facts->program = nt_aot_program_of(facts->pid);
}

static void on_program_read(void *context)
{
    nt_job_facts *facts = context;

    facts->knows_program = true;
    add_program(facts);
    facts->changed(facts->owner);
}

static void begin_file(nt_event_source *source)
{
    nt_job_facts *facts = NT_OWNER(source, nt_job_facts, source);

    facts->has_file = true;
    if (facts->config)
        nt_event_queue_add_recording(&facts->queue, facts->config);
    add_program(facts);
    nt_census_tell(facts->context->census, facts->member, false, add_process, &facts->queue);
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    return nt_event_queue_inject(&NT_OWNER(source, nt_job_facts, source)->queue, stream, until);
}

static void leave_stream(nt_event_source *source)
{
    nt_event_queue_free(&NT_OWNER(source, nt_job_facts, source)->queue);
}

nt_job_facts *nt_job_facts_new(const nt_job_facts_context *context, uv_loop_t *loop, uv_pid_t pid,
                               nt_callback *changed, void *owner)
{
    nt_member *member = nt_census_add(context->census, pid, true);
    nt_job_facts *facts = member ? nt_alloc(1, sizeof(*facts)) : NULL;

    if (!facts)
        return NULL;
    *facts = (nt_job_facts){{.inject = inject, .begin_file = begin_file, .free = leave_stream},
                            context,
                            changed,
                            owner,
                            member};
    facts->pid = pid;
    facts->queue.capture_thread = NT_JOB_THREAD;
    facts->next_look = nt_timer_new(loop, changed, owner);
    facts->report_path = nt_crash_report_path(context->crash_stem, pid);
    nt_member_hold(member);
    return facts;
}

void nt_job_facts_free(nt_job_facts *facts)
{
    if (!facts)
        return;
    nt_member_release(facts->member);
    nt_aot_program_free(&facts->program);
    nt_crash_report_free(&facts->report);
    nt_timer_free(facts->next_look);
    free(facts->report_path);
    free(facts);
}

void nt_job_facts_join(nt_job_facts *facts, nt_trace_stream *stream, const nt_record_config *config)
{
    facts->stream = stream;
    facts->config = config;
    nt_trace_stream_add_source(stream, &facts->source);
    nt_work_queue_add(facts->context->work, read_program, on_program_read, facts);
}

/* The file stays: it has the other threads' stacks too. */
static void read_report(void *context)
{
    nt_job_facts *facts = context;

    facts->has_crashed =
        nt_crash_report_load(facts->report_path, nt_member_folder(facts->member), &facts->report);
}

static void on_report_read(void *context)
{
    nt_job_facts *facts = context;

    facts->stage = HAS_REPORT;
    facts->changed(facts->owner);
}

bool nt_job_facts_gather(nt_job_facts *facts, bool is_ending)
{
    nt_census *census = facts->context->census;

    if (!facts->knows_program)
        return false;
    if (facts->stage == FOLLOWING) {
        facts->stage = AWAITING_EXIT;
        facts->deadline = uv_hrtime() + EXIT_TIMEOUT;
    }
    if (facts->stage == AWAITING_EXIT) {
        bool has_ended = nt_census_has_ended(census, facts->member);

        if (!has_ended && is_ending && uv_hrtime() < facts->deadline) {
            nt_timer_start(facts->next_look, EXIT_STEP);
            return false;
        }
        facts->stage = has_ended && facts->report_path ? READING_REPORT : HAS_REPORT;
        if (facts->stage == READING_REPORT)
            nt_work_queue_add(facts->context->work, read_report, on_report_read, facts);
    }
    if (facts->stage == HAS_REPORT) {
        facts->stage = GATHERED;
        nt_job_facts_tell(census, facts->member, facts->has_crashed ? &facts->report : NULL,
                          &facts->queue);
    }
    return facts->stage == GATHERED;
}
