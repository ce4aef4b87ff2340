#include "death.h"

#include "wording.h"

#define AFTERMATH_MS 10000

enum {
    MOST_CALLS = 12
};

static bool has_passed(const nt_job_process *process)
{
    return process->ending == NT_ENDING_EXITED && !process->code;
}

bool nt_death_matters(const nt_inquiry *inquiry)
{
    const nt_job_member *member = inquiry->member, *root = member;
    const nt_job_process *facts = &member->facts;

    while (root->parent != NT_NO_MEMBER)
        root = &inquiry->job->members[root->parent];
    if (has_passed(&root->facts) || has_passed(facts) ||
        inquiry->analysis->profile.window.to < inquiry->analysis->duration)
        return false;
    if (root == member || inquiry->analysis->tests.source ||
        (facts->flags & NT_PROCESS_WAS_OOM_KILLED))
        return true;
    /* Tests start programs in order to see them fail. */
    for (size_t at = member->parent; at != NT_NO_MEMBER; at = inquiry->job->members[at].parent) {
        const nt_analysis *trace = nt_last_trace(&inquiry->job->members[at]);

        if (trace && trace->tests.source)
            return false;
    }
    return root->facts.ending != NT_ENDING_NONE &&
           root->facts.end_time <= facts->end_time + AFTERMATH_MS;
}

/* Returns the number of calls if none is the application's. */
static size_t first_own_call(const nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    size_t at = 0;

    while (at < moments->call_count &&
           !nt_is_application(inquiry->frames, moments->calls[at].frame))
        at++;
    return at;
}

uint32_t nt_crash_frame_of(const nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    size_t at = first_own_call(inquiry);

    return at < moments->call_count ? moments->calls[at].frame : NT_NO_FRAME;
}

/* Lists the application's calls, and the last of the framework's or native ones beneath them. */
static void cite_stack(nt_inquiry *inquiry, nt_diagnosis *diagnosis)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    size_t first = first_own_call(inquiry), shown = 0;
    bool is_foreign = first == moments->call_count;

    for (size_t at = 0; at < moments->call_count && shown < MOST_CALLS; at++) {
        const nt_crash_call *call = &moments->calls[at];
        bool is_fault = at + 1 == first && *moments->crash.signal && !call->repeats;
        nt_buf line = {0};

        if (at > first && nt_resumes_others(nt_function_of(inquiry->frames, call->frame)))
            break;
        if (!is_foreign && !is_fault && !nt_is_application(inquiry->frames, call->frame))
            continue;
        nt_buf_printf(&line, "at %s", nt_say_call(inquiry, call->frame));
        if (call->repeats)
            nt_buf_printf(&line, ", %s times", nt_show_count(call->repeats).text);
        nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
        shown++;
    }
}

nt_diagnosis *nt_add_crash(nt_inquiry *inquiry, uint32_t frame)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    nt_diagnosis *diagnosis = nt_add_diagnosis(inquiry, "crashed", frame);

    if (!moments->crashed) {
        nt_strings_add(&diagnosis->evidence, "there is no crash report, so its stack is not known");
        return diagnosis;
    }
    diagnosis->test = moments->crashed_test;
    NT_GROW(diagnosis->threads, 1, diagnosis->thread_capacity);
    diagnosis->threads[diagnosis->thread_count++] = moments->crashed_thread;
    cite_stack(inquiry, diagnosis);
    if (*moments->crash.note)
        nt_strings_add(&diagnosis->evidence, moments->crash.note);
    return diagnosis;
}
