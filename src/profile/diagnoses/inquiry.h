/*
 * The inquiry into one process, and what every kind of diagnosis needs for it. Each kind has a
 * place in the list in diagnose.c.
 */
#ifndef NT_PROFILE_DIAGNOSES_INQUIRY_H
#define NT_PROFILE_DIAGNOSES_INQUIRY_H

#include "chains.h"
#include "ntrace/base/units.h"
#include "ntrace/profile/diagnosis.h"

typedef struct nt_inquiry nt_inquiry;

/* It has one of the two functions. */
typedef struct {
    const char *name, *title;

    void (*examine)(nt_inquiry *inquiry);

    /* Is asked about each hung chain that has not been explained. */
    void (*explain)(nt_inquiry *inquiry, const nt_chain *chain);

    /* A test that is only held up by another looks the same, so any other diagnosis goes first. */
    bool may_be_victim;
} nt_diagnosis_kind;

extern const nt_diagnosis_kind nt_stack_overflow, nt_crashed, nt_killed, nt_lock_ring;
extern const nt_diagnosis_kind nt_starved_pool, nt_child_wait, nt_busy_loop, nt_blocked_thread;
extern const nt_diagnosis_kind nt_endless_await, nt_stalled;

struct nt_inquiry {
    const nt_traced_job *job;
    const nt_job_member *member;
    const nt_analysis *analysis; /* an empty one if the process has no trace */
    const nt_frames *frames;
    nt_waits waits;
    nt_chain *chains; /* of the running tests, the oldest first; or else of the program */
    size_t chain_count;
    bool hang_fired; /* the condition `hang`, which may have been about another process */

    const nt_diagnosis_kind *kind; /* that is being asked */
    nt_diagnoses *diagnoses;       /* of the whole job */
    size_t first;                  /* of those that are about this process */
    nt_strings texts;              /* the phrases, which last as long as the inquiry */
};

/* Adds a diagnosis of the kind that is being asked, which lasts until the next one is added. */
nt_diagnosis *nt_add_diagnosis(nt_inquiry *inquiry, const char *outcome, uint32_t frame);

/*
 * Likewise for a hang, whose cause are these threads or awaits. It finds the test behind them, and
 * counts the chains that lead to them as explained. `length` is for a hang outside a test.
 */
nt_diagnosis *nt_add_hang(nt_inquiry *inquiry, const nt_link *culprits, size_t count,
                          uint32_t frame, uint64_t length);

/* Windows starts one as a child of a console program. It always idles, and nothing waits for it. */
bool nt_is_console_host(const nt_job_member *member);

/* How long it has been in its very place. */
uint64_t nt_link_age(const nt_inquiry *inquiry, const nt_link *link);

/* The last frame of the application's among the first `count` links, or NT_NO_FRAME. */
uint32_t nt_chain_frame(const nt_inquiry *inquiry, const nt_chain *chain, size_t count);

/* How many of its links are known rather than guessed. */
size_t nt_certain_links(const nt_chain *chain);

/* The phrases that diagnoses share. Each lasts as long as the inquiry. */

/* `frame` may be NT_NO_FRAME in the first two. */
const char *nt_say_place(nt_inquiry *inquiry, uint32_t frame); /* "at Bank.cs:11 in Bank.Pay" */
const char *nt_say_line(nt_inquiry *inquiry, uint32_t frame);  /* "at Bank.cs:11", "in Bank.Pay" */
const char *nt_say_call(nt_inquiry *inquiry, uint32_t frame);  /* "Bank.Pay (Bank.cs:11)" */

const char *nt_say_thread(nt_inquiry *inquiry, const nt_link *thread);          /* "14" */
const char *nt_say_process(nt_inquiry *inquiry, const nt_job_process *process); /* "sort (pid 9)" */

/* These add to the evidence: a line for a thread or an await, and one for each link of a chain. */
void nt_cite_link(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_link *link);
void nt_cite_chain(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_chain *chain);

/* Adds the command line of a process, and how long it has been idle. */
void nt_cite_process(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_job_process *process);

#endif
