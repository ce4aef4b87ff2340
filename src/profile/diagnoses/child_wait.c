/* A wait for a child process to exit, or for its output. */
#include "inquiry.h"

enum {
    MOST_CHILDREN = 4
};

static bool is_in(const nt_inquiry *inquiry, const nt_link *link, unsigned roles)
{
    return nt_find_wait(inquiry->frames, nt_link_calls(&inquiry->waits, link), roles) != NT_NO_CALL;
}

static size_t find_children(const nt_inquiry *inquiry, const nt_job_process **children)
{
    const nt_traced_job *job = inquiry->job;
    size_t count = 0;

    for (const nt_job_member *m = job->members; m && m < job->members + job->member_count; m++) {
        if (m->parent != (size_t)(inquiry->member - job->members) || nt_is_console_host(m) ||
            (m->facts.ending != NT_ENDING_NONE && !(m->facts.flags & NT_PROCESS_WAS_IN_HANG)))
            continue;
        if (count < MOST_CHILDREN)
            children[count] = &m->facts;
        count++;
    }
    return count;
}

static const char *say_children(nt_inquiry *inquiry, const nt_job_process **children, size_t count)
{
    if (count == 1)
        return nt_say_process(inquiry, children[0]);
    return count ? nt_strings_format(&inquiry->texts, "one of %zu child processes", count)
                 : "a process";
}

static void explain(nt_inquiry *inquiry, const nt_chain *chain)
{
    const nt_job_process *children[MOST_CHILDREN];
    size_t count = find_children(inquiry, children);

    for (size_t i = 0; i < chain->count; i++) {
        const nt_link *link = &chain->links[i];
        bool for_exit = is_in(inquiry, link, NT_ROLE_CHILD);
        uint32_t frame = nt_chain_frame(inquiry, chain, i + 1);
        nt_diagnosis *diagnosis;

        if (!for_exit && !(count && is_in(inquiry, link, NT_ROLE_PIPE)))
            continue;
        diagnosis = nt_add_hang(inquiry, link, 1, frame, nt_link_age(inquiry, link));
        diagnosis->text = nt_format(
            for_exit ? "it waits %s for %s to exit" : "it reads a pipe %s, probably from %s",
            nt_say_place(inquiry, frame), say_children(inquiry, children, count));
        nt_cite_chain(inquiry, diagnosis, chain);
        for (size_t child = 0; child < NT_MIN(count, MOST_CHILDREN); child++)
            nt_cite_process(inquiry, diagnosis, children[child]);
        return;
    }
}

const nt_diagnosis_kind nt_child_wait = {"child-wait", "child process", .explain = explain};
