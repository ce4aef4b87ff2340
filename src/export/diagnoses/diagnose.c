/* Asks each kind of diagnosis about each process of a job. */
#include <inttypes.h>

#include "inquiry.h"

enum {
    MOST_FAILURES = 5
};

static bool has_runner(const nt_inspection *inspection)
{
    for (size_t i = 0; i < inspection->frames.function_count; i++)
        if (nt_is_test_framework(inspection->frames.functions[i].module))
            return true;
    return false;
}

static nt_inquiry *open_inquiries(const nt_traced_job *job, nt_diagnoses *diagnoses)
{
    static const nt_analysis untraced;
    nt_inquiry *all = nt_alloc(job->member_count, sizeof(*all));

    for (size_t i = 0; i < job->member_count; i++) {
        const nt_job_member *member = &job->members[i];
        const nt_analysis *trace = member->trace_count ? nt_last_trace(member) : &untraced;
        uint32_t oldest;

        all[i] = (nt_inquiry){job, member, trace, .diagnoses = diagnoses};
        nt_look_at_end(&all[i].end, trace);
        nt_note_time_limits(&all[i]);
        all[i].runs_tests = trace->tests.source || nt_is_test_host(member->facts.name) ||
                            (member->facts.flags & NT_PROCESS_IS_TEST_HOST) ||
                            has_runner(&all[i].end.inspection) ||
                            nt_count_cases(&all[i].end.inspection, &oldest) ||
                            (trace->inspection_count && !all[i].end.is_stored);
    }
    return all;
}

static void close_inquiries(nt_inquiry *all, size_t count)
{
    for (size_t i = 0; i < count; i++)
        nt_look_back_free(&all[i].end);
    free(all);
}

nt_diagnoses nt_diagnose(const nt_traced_job *job)
{
    nt_diagnoses diagnoses = {0};
    nt_inquiry *all = open_inquiries(job, &diagnoses);
    size_t room = MOST_FAILURES;

    for (size_t i = 0; i < job->member_count; i++)
        nt_diagnose_death(&all[i]);
    nt_diagnose_hangs(all, job->member_count);
    for (size_t i = 0; i < job->member_count; i++)
        if (!nt_job_has_passed(&all[i]))
            nt_diagnose_failures(&all[i], NULL, &room);
    close_inquiries(all, job->member_count);
    return diagnoses;
}

nt_diagnoses nt_diagnose_tests(const nt_traced_job *job, const char *pattern)
{
    nt_diagnoses diagnoses = {0};
    nt_inquiry *all = open_inquiries(job, &diagnoses);
    size_t room = NT_SLOWEST_TESTS;

    for (size_t i = 0; i < job->member_count; i++)
        nt_diagnose_failures(&all[i], pattern, &room);
    close_inquiries(all, job->member_count);
    return diagnoses;
}

void nt_diagnoses_free(nt_diagnoses *diagnoses)
{
    for (size_t i = 0; i < diagnoses->count; i++) {
        nt_diagnosis *diagnosis = &diagnoses->items[i];

        free(diagnosis->process);
        free(diagnosis->outcome);
        free(diagnosis->test);
        free(diagnosis->threads);
        free(diagnosis->text);
        nt_frames_free(&diagnosis->frames);
        nt_strings_free(&diagnosis->evidence);
    }
    free(diagnoses->items);
    *diagnoses = (nt_diagnoses){0};
}

/* A thread at work in the user's code, or else the main one, or else any there; or NULL. */
static const nt_node *telling_thread(const nt_inspection *inspection)
{
    const nt_node *found = NULL;

    for (size_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        if (node->kind != NT_NODE_THREAD || nt_users_frame(inspection, node) == NT_NO_FRAME)
            continue;
        if (node->flags & NT_IS_RUNNING)
            return node;
        found = !found || node->flags & NT_IS_MAIN ? node : found;
    }
    return found;
}

static char *whereabouts_in(const nt_inspection *inspection, const nt_job_process *facts)
{
    const nt_node *thread = telling_thread(inspection);
    uint32_t oldest;
    size_t cases = nt_count_cases(inspection, &oldest);
    char *place, *text;

    /* One round of samples shows where a test is, but not since when. */
    if (cases && (inspection->nodes[oldest].steady >= NT_SECOND || !thread ||
                  !(inspection->gaps & NT_LACKS_OWNERS)))
        return nt_format("%s (pid %" PRIu32
                         ") had %zu test%s running when the recording ended, the oldest for %s",
                         facts->name, facts->pid, cases, cases == 1 ? "" : "s",
                         nt_show_duration(inspection->nodes[oldest].steady).text);
    if (!thread)
        return NULL;
    place = nt_describe_place(&inspection->frames, nt_users_frame(inspection, thread));
    text = nt_format("%s (pid %" PRIu32 ") was %s %s when the recording ended", facts->name,
                     facts->pid, thread->flags & NT_IS_RUNNING ? "running" : "waiting", place);
    free(place);
    return text;
}

char *nt_describe_whereabouts(const nt_job_member *member)
{
    const nt_analysis *trace = nt_last_trace(member);
    nt_look_back look;
    char *text;

    if (!trace || trace->last_moments.exited || (member->facts.flags & NT_PROCESS_IS_SDK))
        return NULL;
    nt_look_at_end(&look, trace);
    text = whereabouts_in(&look.inspection, &member->facts);
    nt_look_back_free(&look);
    return text;
}
