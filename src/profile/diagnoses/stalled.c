/* A hang that no stack explains. All that is known then is which processes wait for no other. */
#include "inquiry.h"

static bool is_suspect(const nt_job_member *member)
{
    uint32_t flags = member->facts.flags;

    return (flags & NT_PROCESS_WAS_IN_HANG) && !(flags & NT_PROCESS_IS_SDK) &&
           !nt_is_console_host(member);
}

static void examine(nt_inquiry *inquiry)
{
    const nt_job_member *member = inquiry->member, *end = inquiry->job->members;
    const nt_job_process *facts = &member->facts;
    nt_diagnosis *diagnosis;

    /* A member's descendants follow it at once. */
    end += inquiry->job->member_count;
    for (const nt_job_member *m = member + 1; m < end && m->depth > member->depth; m++)
        if (is_suspect(m))
            return;
    if (!is_suspect(member) || facts->idle < NT_SECOND || inquiry->chain_count)
        return;
    diagnosis = nt_add_diagnosis(
        inquiry,
        nt_strings_format(&inquiry->texts, "hung for %s", nt_show_duration(facts->idle).text),
        NT_NO_FRAME);
    diagnosis->is_last_resort = true;
    diagnosis->text = nt_format("it is idle and has no child to wait for, and %s",
                                member->trace_count ? "none of the application's code is waiting"
                                                    : "there are no stacks of it");
    nt_cite_process(inquiry, diagnosis, facts);
}

const nt_diagnosis_kind nt_stalled = {"stalled", "stalled", examine, .may_be_victim = true};
