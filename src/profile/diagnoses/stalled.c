/* A hang that no stack explains. The processes that wait for no other are then all that is known.
 */
#include "wording.h"

static bool was_in_hang(const nt_job_member *member)
{
    return member->facts.flags & NT_PROCESS_WAS_IN_HANG;
}

static void examine(nt_inquiry *inquiry)
{
    const nt_job_member *member = inquiry->member, *end = inquiry->job->members;
    const nt_job_process *facts = &member->facts;
    nt_diagnosis *diagnosis;

    /* A member's descendants follow it at once. */
    end += inquiry->job->member_count;
    for (const nt_job_member *m = member + 1; m < end && m->depth > member->depth; m++)
        if (was_in_hang(m) && !(m->facts.flags & NT_PROCESS_IS_SDK))
            return;
    if (!was_in_hang(member) || facts->idle < NT_SECOND || inquiry->chain_count ||
        (facts->flags & NT_PROCESS_IS_SDK))
        return;
    diagnosis = nt_add_diagnosis(
        inquiry, nt_keep(inquiry, nt_format("hung for %s", nt_show_duration(facts->idle).text)),
        NT_NO_FRAME);
    diagnosis->text = nt_format("it is idle and has no child to wait for, and %s",
                                member->trace_count ? "none of the application's code is waiting"
                                                    : "there are no stacks of it");
    nt_cite_process(inquiry, diagnosis, facts);
}

const nt_diagnosis_kind nt_stalled = {"stalled", "stalled", examine, .may_be_victim = true};
