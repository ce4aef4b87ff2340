/*
 * The steps from final files to a published outcome: checking the files, the verdict, the exit
 * code, the summary and the registry's entry. Each step waits for the chores of the one before.
 */
#ifndef NT_RECORD_CONCLUSION_H
#define NT_RECORD_CONCLUSION_H

#include "job/dumps.h"
#include "launch.h"
#include "registration.h"

typedef struct {
    nt_stop_reason stop_reason;
    bool condition_fired; /* one in the job itself, such as an exception or a hang */
    const char *standing; /* where the job stood if it hung; else NULL */
    nt_launch_state job;
} nt_session_facts;

typedef struct nt_conclusion nt_conclusion;

/* Its owner sets the first group of fields and zeroes the rest, of which it reads the second. */
struct nt_conclusion {
    nt_outcome *outcome;
    nt_registration *registration;
    nt_summary_file *summary_file;
    nt_dumps *dumps;

    bool is_published; /* the registry has the outcome so far */
    bool has_ended;    /* and that is the last word, or there never was a session */

    void (*next_step)(nt_conclusion *conclusion);
    nt_session_facts facts;
    int64_t exit_code;
    nt_strings paths; /* the rest is the worker's, while it reads the traces */
    char *standing;
    nt_verdict verdict;
};

/* Call this once the files are final, and again whenever the facts change or the chores are done.
 */
void nt_conclusion_advance(nt_conclusion *conclusion, const nt_session_facts *facts);

/* For a session that never started: the next advances only take it out of the registry. */
void nt_conclusion_abandon(nt_conclusion *conclusion);

void nt_conclusion_free(nt_conclusion *conclusion);

#endif
