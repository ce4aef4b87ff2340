/* A process that ended with no chance to say why, as when the kernel runs out of memory. */
#include <string.h>

#include "death.h"
#include "wording.h"

/* A test that is younger may have ended in the last moments, which the trace lacks. */
#define SETTLED (300 * NT_MILLISECOND)

enum {
    KILL_SIGNAL = 9
};

/* Its runtime never began to close the trace, and no exit code shows that it chose to end. */
static bool ended_abruptly(const nt_inquiry *inquiry)
{
    const nt_analysis *analysis = inquiry->analysis;
    const nt_tally *tally = &analysis->reading.tally;
    nt_ending ending = inquiry->member->facts.ending;
    const char *platform;

    if (!tally->sealed || tally->rundown_begun || !analysis->last_seen.seen_count)
        return false;
    /* On Windows even a kill gives an exit code. */
    platform = analysis->profile.processes->platform;
    return ending == NT_ENDING_UNKNOWN ||
           (ending == NT_ENDING_EXITED && platform && nt_skip_prefix(platform, "Windows"));
}

static bool has_settled_test(const nt_tests *tests)
{
    return tests->running.count && tests->running.items->duration >= SETTLED;
}

static bool was_killed(const nt_inquiry *inquiry)
{
    const nt_job_process *facts = &inquiry->member->facts;
    const nt_analysis *analysis = inquiry->analysis;

    /* The runtime starts this once a process has crashed, and ntrace kills it if it is slow. */
    if (strcmp(facts->name, "createdump") == 0)
        return false;
    if (facts->flags & NT_PROCESS_WAS_OOM_KILLED)
        return true;
    if (analysis->last_moments.exited ||
        (facts->flags & (NT_PROCESS_WAS_IN_HANG | NT_PROCESS_IS_SDK)))
        return false;
    /* vstest kills a host that is slow to exit after its last test. */
    if (analysis->last_moments.tests_ended ||
        (analysis->tests.source && !has_settled_test(&analysis->tests)))
        return false;
    return (facts->ending == NT_ENDING_SIGNAL && facts->code == KILL_SIGNAL) ||
           ended_abruptly(inquiry);
}

static char *describe(const nt_job_process *facts)
{
    nt_buf text = {0};

    if (facts->flags & NT_PROCESS_WAS_OOM_KILLED)
        nt_buf_puts(&text, "the kernel ended it for lack of memory");
    else if (facts->ending == NT_ENDING_SIGNAL)
        nt_buf_puts(&text, "SIGKILL ended it");
    else
        nt_buf_puts(&text, "it ended without a word from its runtime, as after a crash or a kill");
    if (facts->memory)
        nt_buf_printf(&text, ", when it held %s", nt_show_size(facts->memory).text);
    if (facts->memory && facts->memory_limit)
        nt_buf_printf(&text, " of the %s that its control group allows",
                      nt_show_size(facts->memory_limit).text);
    return nt_buf_detach(&text);
}

static const char *word_of_control_group(const nt_job_process *facts)
{
    if (facts->flags & NT_PROCESS_WAS_OOM_KILLED)
        return "its control group counted an out-of-memory kill at that moment";
    if (facts->flags & NT_PROCESS_HAS_OOM_COUNT)
        return "its control group counted no out-of-memory kill, so another cause is likelier";
    return "no control group says whether memory had run out";
}

/* The one test that was running, or the program, was there. That need not be the cause. */
static void add_whereabouts(nt_inquiry *inquiry, nt_diagnosis *diagnosis)
{
    const nt_chain *chain = inquiry->chains;

    if (inquiry->chain_count > 1)
        nt_strings_format(&diagnosis->evidence,
                          "%zu tests were running, which `ntrace report` lists",
                          inquiry->analysis->tests.running.count);
    if (inquiry->chain_count != 1 || (chain->test && chain->test->duration < SETTLED))
        return;
    diagnosis->test = chain->test ? chain->test->name : NULL;
    diagnosis->frame = nt_chain_frame(inquiry, chain, nt_certain_links(chain));
    if (diagnosis->frame != NT_NO_FRAME)
        diagnosis->text = nt_format("%s; it was last seen %s", nt_keep(inquiry, diagnosis->text),
                                    nt_say_place(inquiry, diagnosis->frame));
    nt_cite_chain(inquiry, diagnosis, chain);
}

static void examine(nt_inquiry *inquiry)
{
    const nt_job_process *facts = &inquiry->member->facts;
    nt_diagnosis *diagnosis;
    bool is_known = facts->ending == NT_ENDING_SIGNAL || (facts->flags & NT_PROCESS_WAS_OOM_KILLED);

    if (!was_killed(inquiry) || inquiry->diagnoses->count > inquiry->first ||
        !nt_death_matters(inquiry))
        return;
    diagnosis = nt_add_diagnosis(inquiry, is_known ? "was killed" : "ended abruptly", NT_NO_FRAME);
    diagnosis->text = describe(facts);
    nt_strings_add(&diagnosis->evidence, word_of_control_group(facts));
    add_whereabouts(inquiry, diagnosis);
}

const nt_diagnosis_kind nt_killed = {"killed", "killed", examine};
