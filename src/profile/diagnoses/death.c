#include "death.h"

#include <string.h>

#include "wording.h"

#define AFTERMATH_MS 10000

enum {
    MOST_CALLS = 12
};

static bool has_passed(const nt_job_process *process)
{
    return process->ending == NT_ENDING_EXITED && !process->code;
}

/*
 * Tests and scripts kill or crash the helpers that they have started, and then go on. The SDK also
 * goes on, to a solution's other projects, but that excuses nothing.
 */
static bool was_a_helper(const nt_inquiry *inquiry)
{
    const nt_job_member *member = inquiry->member;
    bool is_the_sdks = false;

    while (member->parent != NT_NO_MEMBER) {
        const nt_analysis *trace;

        member = &inquiry->job->members[member->parent];
        trace = nt_last_trace(member);
        is_the_sdks |= (member->facts.flags & NT_PROCESS_IS_SDK) != 0;
        if ((trace && trace->tests.source) ||
            (!is_the_sdks &&
             member->facts.end_time > inquiry->member->facts.end_time + AFTERMATH_MS))
            return true;
    }
    return false;
}

bool nt_death_matters(const nt_inquiry *inquiry)
{
    const nt_job_member *root = inquiry->member;

    while (root->parent != NT_NO_MEMBER)
        root = &inquiry->job->members[root->parent];
    return (inquiry->analysis->tests.source ||
            (inquiry->member->facts.flags & NT_PROCESS_WAS_OOM_KILLED) || !was_a_helper(inquiry)) &&
           !has_passed(&root->facts) && !has_passed(&inquiry->member->facts) &&
           inquiry->analysis->profile.window.to >= inquiry->analysis->duration;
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
    size_t first = first_own_call(inquiry), fault = first, shown = 0;
    bool is_foreign = first == moments->call_count;

    /* A stub between managed and native code has no module. */
    while (fault && strcmp(nt_function_of(inquiry->frames, moments->calls[fault - 1].frame)->module,
                           "?") == 0)
        fault--;
    for (size_t at = 0; at < moments->call_count && shown < MOST_CALLS; at++) {
        const nt_crash_call *call = &moments->calls[at];
        bool is_fault = at + 1 == fault && *moments->crash.signal && !call->repeats;
        nt_buf line = {0};

        if (at > first && nt_has_role(inquiry->frames, call->frame, NT_ROLE_RESUMES))
            break;
        if (nt_has_suffix(nt_function_of(inquiry->frames, call->frame)->brief, "!?") && !is_fault)
            continue;
        if (at == first && at + 1 < moments->call_count && call[1].repeats &&
            nt_function_of(inquiry->frames, call[1].frame) ==
                nt_function_of(inquiry->frames, call->frame))
            continue;
        if (!is_foreign && !is_fault && !nt_is_application(inquiry->frames, call->frame))
            continue;
        nt_buf_printf(&line, "at %s", nt_say_call(inquiry, call->frame));
        if (call->repeats)
            nt_buf_puts(&line, ", repeatedly");
        nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
        shown++;
    }
}

nt_diagnosis *nt_add_crash(nt_inquiry *inquiry, uint32_t frame)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    nt_diagnosis *diagnosis = nt_add_diagnosis(inquiry, "crashed", frame);

    if (!moments->crashed) {
        nt_strings_add(&diagnosis->evidence, "its stack is only in its own stderr, since there is "
                                             "no crash report (--crash-reports)");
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
