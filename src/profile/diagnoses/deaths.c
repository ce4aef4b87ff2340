/* The diagnoses of a process's death. */
#include <string.h>

#include "inquiry.h"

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

/*
 * A death is no diagnosis if the job passed, if it was a helper's, or if it is beyond the window.
 */
static bool death_matters(const nt_inquiry *inquiry)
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

/* The application's innermost frame on the stack that crashed, or NT_NO_FRAME. */
static uint32_t crash_frame_of(const nt_inquiry *inquiry)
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

/* Adds a diagnosis, with the test and the faulting stack if there is a crash report. */
static nt_diagnosis *add_crash(nt_inquiry *inquiry, uint32_t frame)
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

/* A crash for want of stack. */

#define WINDOWS_STACK_OVERFLOW 0xC00000FD

enum {
    LEAST_REPEATS = 500 /* Recursion that ends is seldom deeper. */
};

/* Returns the application's innermost call that repeats, or else any that does, or NULL. */
static const nt_crash_call *find_recursion(const nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const nt_crash_call *found = NULL;

    for (size_t at = 0; at < moments->call_count; at++) {
        const nt_crash_call *call = &moments->calls[at];

        if (call->repeats && nt_is_application(inquiry->frames, call->frame))
            return call;
        if (call->repeats && !found)
            found = call;
    }
    return found;
}

static void examine_overflow(nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const nt_job_process *facts = &inquiry->member->facts;
    const nt_crash_call *call = find_recursion(inquiry);
    const char *type = moments->crashed ? moments->crash.exception_type : "";
    bool is_named = strcmp(type, "System.StackOverflowException") == 0 ||
                    (facts->ending == NT_ENDING_EXITED && facts->code == WINDOWS_STACK_OVERFLOW);
    nt_diagnosis *diagnosis;

    if (!(is_named || (!*type && call && call->repeats >= LEAST_REPEATS)) ||
        !death_matters(inquiry))
        return;
    diagnosis = add_crash(inquiry, call ? call->frame : crash_frame_of(inquiry));
    if (call)
        diagnosis->text = nt_format("the call %s recursed until no stack was left",
                                    nt_say_place(inquiry, call->frame));
    else
        diagnosis->text = nt_strdup("a thread ran out of stack");
}

const nt_diagnosis_kind nt_stack_overflow = {"stack-overflow", "stack overflow", examine_overflow};

/* A process that an unhandled exception or a fault has ended. */

/* The endings that only a crash gives. The numbers are the same on Linux and macOS. */
static const struct {
    nt_ending ending;
    uint32_t code;
    const char *name;
} faults[] = {
    {NT_ENDING_SIGNAL, 4, "SIGILL"},
    {NT_ENDING_SIGNAL, 6, "SIGABRT"},
    {NT_ENDING_SIGNAL, 8, "SIGFPE"},
    {NT_ENDING_SIGNAL, 11, "SIGSEGV"},
    {NT_ENDING_EXITED, 0x80131623, "Environment.FailFast"},
    {NT_ENDING_EXITED, 0xC0000005, "an access violation"},
    {NT_ENDING_EXITED, 0xC0000409, "a failed check in native code"},
    {NT_ENDING_EXITED, 0xE0434352, "an unhandled exception"},
};

static const char *fault_of(const nt_job_process *facts)
{
    for (size_t i = 0; i < NT_COUNT(faults); i++)
        if (faults[i].ending == facts->ending && faults[i].code == facts->code)
            return faults[i].name;
    return NULL;
}

static bool was_thrown_again(const nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;

    for (size_t i = 0; i < moments->call_count; i++)
        if (nt_has_role(inquiry->frames, moments->calls[i].frame, NT_ROLE_RETHROWS))
            return true;
    return false;
}

static void examine_crash(nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const char *fault = fault_of(&inquiry->member->facts), *place;
    uint32_t frame = crash_frame_of(inquiry);
    const nt_crash *crash = &moments->crash;
    nt_diagnosis *diagnosis;

    if (!(moments->crashed || fault) || inquiry->diagnoses->count > inquiry->first ||
        !death_matters(inquiry))
        return;
    diagnosis = add_crash(inquiry, frame);
    place = moments->call_count
                ? nt_strings_format(&inquiry->texts, " %s", nt_say_place(inquiry, frame))
                : "";
    if (frame == NT_NO_FRAME && was_thrown_again(inquiry))
        place = ", first thrown at a place that only the process's stderr shows";
    /* The runtime aborts on an unhandled exception. */
    if (moments->crashed && *crash->signal &&
        (!*crash->exception_type || strcmp(crash->signal, "SIGABRT") != 0))
        diagnosis->text = nt_format("%s%s", crash->signal, place);
    else if (moments->crashed && *crash->exception_type)
        diagnosis->text =
            nt_format("unhandled %s%s%s%s", crash->exception_type, place,
                      moments->message ? ": " : "", moments->message ? moments->message : "");
    else
        diagnosis->text = nt_format("%s%s", fault ? fault : "a fault", place);
}

const nt_diagnosis_kind nt_crashed = {"crash", "crash", examine_crash};

/* A process that ended with no chance to say why, as when the kernel runs out of memory. */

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
        diagnosis->text =
            nt_format("%s; it was last seen %s", nt_strings_adopt(&inquiry->texts, diagnosis->text),
                      nt_say_place(inquiry, diagnosis->frame));
    nt_cite_chain(inquiry, diagnosis, chain);
}

static void examine_kill(nt_inquiry *inquiry)
{
    const nt_job_process *facts = &inquiry->member->facts;
    nt_diagnosis *diagnosis;
    bool is_known = facts->ending == NT_ENDING_SIGNAL || (facts->flags & NT_PROCESS_WAS_OOM_KILLED);

    if (!was_killed(inquiry) || inquiry->diagnoses->count > inquiry->first ||
        !death_matters(inquiry))
        return;
    diagnosis = nt_add_diagnosis(inquiry, is_known ? "was killed" : "ended abruptly", NT_NO_FRAME);
    diagnosis->text = describe(facts);
    nt_strings_add(&diagnosis->evidence, word_of_control_group(facts));
    add_whereabouts(inquiry, diagnosis);
}

const nt_diagnosis_kind nt_killed = {"killed", "killed", examine_kill};
