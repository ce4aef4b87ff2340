/* The diagnoses of a process's death. */
#include <inttypes.h>
#include <string.h>

#include "../inspection/phrases.h"
#include "inquiry.h"

#define AFTERMATH_MS 10000

enum {
    MOST_CALLS = 12
};

static const nt_frames *frames_of(const nt_inquiry *inquiry)
{
    return &inquiry->analysis->profile.frames;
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
        member = &inquiry->job->members[member->parent];
        is_the_sdks |= (member->facts.flags & NT_PROCESS_IS_SDK) != 0;
        if (inquiry[member - inquiry->member].runs_tests ||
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
    return (inquiry->runs_tests || (inquiry->member->facts.flags & NT_PROCESS_WAS_OOM_KILLED) ||
            !was_a_helper(inquiry)) &&
           !nt_job_has_passed(inquiry) && !nt_has_passed(&inquiry->member->facts) &&
           inquiry->analysis->profile.window.to >= inquiry->analysis->duration;
}

/* Returns the number of calls if none is the application's. */
static size_t first_own_call(const nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    size_t at = 0;

    while (at < moments->call_count &&
           !nt_is_application(frames_of(inquiry), moments->calls[at].frame))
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
    while (fault &&
           strcmp(nt_function_of(frames_of(inquiry), moments->calls[fault - 1].frame)->module,
                  "?") == 0)
        fault--;
    for (size_t at = 0; at < moments->call_count && shown < MOST_CALLS; at++) {
        const nt_crash_call *call = &moments->calls[at];
        bool is_fault = at + 1 == fault && *moments->crash.signal && !call->repeats;
        nt_buf line = {0};

        if (at > first && nt_has_role(frames_of(inquiry), call->frame, NT_ROLE_RESUMES))
            break;
        if (nt_has_suffix(nt_function_of(frames_of(inquiry), call->frame)->brief, "!?") &&
            !is_fault)
            continue;
        if (at == first && at + 1 < moments->call_count && call[1].repeats &&
            nt_function_of(frames_of(inquiry), call[1].frame) ==
                nt_function_of(frames_of(inquiry), call->frame))
            continue;
        if (!is_foreign && !is_fault && !nt_is_application(frames_of(inquiry), call->frame))
            continue;
        nt_buf_puts(&line, "at ");
        nt_add_call(&line, frames_of(inquiry), call->frame);
        if (call->repeats)
            nt_buf_puts(&line, ", repeatedly");
        nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
        shown++;
    }
}

/* A test that is younger may have ended in the last moments, which samples lack. */
#define SETTLED (300 * NT_MILLISECOND)

static size_t count_cases(const nt_inquiry *inquiry, uint32_t *oldest)
{
    const nt_look_back *end = &inquiry->end;
    size_t count = nt_count_cases(&end->inspection, oldest);

    if (end->is_stored)
        return end->is_fatal ? count : 0;
    return count && end->inspection.nodes[*oldest].steady >= SETTLED ? count : 0;
}

/* The one test that was running, or the program, was there. That need not be the cause. */
static void add_whereabouts(const nt_inquiry *inquiry, nt_diagnosis *diagnosis, nt_buf *text)
{
    const nt_inspection *inspection = &inquiry->end.inspection;
    uint32_t root, frame;
    uint32_t exiting = nt_exiting_case(inspection, &inquiry->end.findings);
    size_t cases = count_cases(inquiry, &root);
    nt_cause cause;

    if (cases && exiting != NT_NO_NODE) {
        root = exiting;
        cases = 1;
    }
    if (cases > 1)
        nt_strings_format(&diagnosis->evidence,
                          "%zu tests were running, which `ntrace report` lists", cases);
    if (!cases)
        root = inquiry->runs_tests ? NT_NO_NODE : nt_program_of(inspection);
    if (cases > 1 || root == NT_NO_NODE)
        return;
    cause = nt_cause_of(inspection, &inquiry->end.findings, root);
    /* An exit or a crash takes no time, so a test that had only just begun would not be seen. */
    if (cases && root != exiting && inquiry->end.is_fatal && cause.kind != NT_CAUSE_BUSY &&
        strcmp(diagnosis->kind, "killed") != 0) {
        nt_strings_add(
            &diagnosis->evidence,
            "which test caused that is not known; `ntrace report` lists what was under way");
        nt_cause_free(&cause);
        return;
    }
    frame = nt_users_frame(inspection, &inspection->nodes[cause.path[cause.place]]);
    nt_set_case(diagnosis, inspection, cause.blamed);
    nt_set_place(diagnosis, &inspection->frames, frame);
    if (frame != NT_NO_FRAME) {
        nt_buf_puts(text,
                    root == exiting ? "; it called Environment.Exit " : "; it was last seen ");
        nt_add_place(text, &inspection->frames, frame);
    }
    if (cause.kind != NT_CAUSE_FINDING) /* which no line above has told of */
        nt_cite_chain(diagnosis, &inquiry->end, root);
    nt_cause_free(&cause);
}

static bool leads_to_thread(const nt_inquiry *inquiry, uint32_t root, uint64_t thread)
{
    const nt_node *nodes = inquiry->end.inspection.nodes;
    nt_cause cause = nt_cause_of(&inquiry->end.inspection, &inquiry->end.findings, root);
    bool found = false;

    for (size_t at = 0; at < cause.length; at++)
        found |= nodes[cause.path[at]].kind == NT_NODE_THREAD && nodes[cause.path[at]].id == thread;
    nt_cause_free(&cause);
    return found;
}

static void blame_seen(const nt_inspection *inspection, const nt_node *seen,
                       nt_diagnosis *diagnosis)
{
    nt_set_place(diagnosis, &inspection->frames, nt_users_frame(inspection, seen));
    for (uint32_t n = 0; n < inspection->count && !diagnosis->test; n++)
        if (nt_is_case(&inspection->nodes[n]) &&
            nt_runs_code_of(inspection, seen, inspection->nodes[n].label))
            nt_set_case(diagnosis, inspection, n);
}

/* Adds a diagnosis from the crash report, if any, and from what a look has `seen`, or NULL. */
static void add_crash(nt_inquiry *inquiry, const char *kind, const char *title, uint32_t frame,
                      const nt_node *seen, nt_buf *text)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    nt_diagnosis *diagnosis = nt_add_diagnosis(inquiry, kind, title, nt_strdup("crashed"));
    const nt_inspection *inspection = &inquiry->end.inspection;

    if (moments->crashed) {
        diagnosis->test = nt_strdup(moments->crashed_test);
        for (uint32_t n = 0; n < inspection->count && !diagnosis->test; n++)
            if (nt_is_case(&inspection->nodes[n]) &&
                leads_to_thread(inquiry, n, moments->crashed_thread))
                nt_set_case(diagnosis, inspection, n);
        nt_set_place(diagnosis, frames_of(inquiry), frame);
        nt_add_culprit(diagnosis, moments->crashed_thread);
        cite_stack(inquiry, diagnosis);
        if (*moments->crash.note)
            nt_strings_add(&diagnosis->evidence, moments->crash.note);
    } else if (!seen) {
        nt_strings_add(&diagnosis->evidence, "its stack is only in its own stderr, since there is "
                                             "no crash report (--crash-reports)");
        if (inquiry->end.is_fatal)
            add_whereabouts(inquiry, diagnosis, text);
    }
    if (seen)
        blame_seen(inspection, seen, diagnosis);
    diagnosis->text = nt_buf_detach(text);
}

/* A crash for want of stack. */

#define WINDOWS_STACK_OVERFLOW 0xC00000FD

/* Returns the application's innermost call that repeats, or else any that does, or NULL. */
static const nt_crash_call *find_recursion(const nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const nt_crash_call *found = NULL;

    for (size_t at = 0; at < moments->call_count; at++) {
        const nt_crash_call *call = &moments->calls[at];

        if (call->repeats && nt_is_application(frames_of(inquiry), call->frame))
            return call;
        if (call->repeats && !found)
            found = call;
    }
    return found;
}

static bool add_overflow(nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const nt_job_process *facts = &inquiry->member->facts;
    const nt_crash_call *call = find_recursion(inquiry);
    const char *type = moments->crashed ? moments->crash.exception_type : "";
    bool is_named = strcmp(type, "System.StackOverflowException") == 0 ||
                    (facts->ending == NT_ENDING_EXITED && facts->code == WINDOWS_STACK_OVERFLOW);
    nt_buf text = {0};

    if (!is_named && (*type || !call || call->repeats < NT_RUNAWAY_DEPTH))
        return false;
    if (call) {
        nt_buf_puts(&text, "the call ");
        nt_add_place(&text, frames_of(inquiry), call->frame);
    }
    nt_buf_puts(&text, call ? " recursed until no stack was left" : "a thread ran out of stack");
    add_crash(inquiry, "stack-overflow", "stack overflow",
              call ? call->frame : crash_frame_of(inquiry), NULL, &text);
    return true;
}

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
    {NT_ENDING_EXITED, 0x80131506, "a fatal error in the runtime"},
    {NT_ENDING_EXITED, 0x80131623, "Environment.FailFast"},
    {NT_ENDING_EXITED, 0xC0000005, "an access violation"},
    {NT_ENDING_EXITED, 0xC0000409, "a failed check in native code"},
    {NT_ENDING_EXITED, 0xC0000602, "a fatal error"},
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
        if (nt_has_role(frames_of(inquiry), moments->calls[i].frame, NT_ROLE_RETHROWS))
            return true;
    return false;
}

/* Before .NET 9 the handlers are called by no method, after a rethrow at the thread's root. */
static bool handles_unhandled(const nt_frames *frames, const nt_node *thread)
{
    bool is_root = true;

    for (size_t at = thread->stack.depth; at--;) {
        uint32_t frame = thread->stack.frames[at];

        if (nt_has_role(frames, frame, NT_ROLE_UNHANDLED | (is_root ? NT_ROLE_RETHROWS : 0U)))
            return true;
        is_root &= nt_has_role(frames, frame, NT_ROLE_THREAD) ||
                   !nt_is_managed(nt_function_of(frames, frame));
    }
    return false;
}

/* Its trace reaches a thread's root. So does that of one whose `finally` blocks are still running.
 */
static bool is_being_handled(const nt_inspection *inspection, const nt_node *exception)
{
    if (!exception->stack.depth ||
        !nt_has_role(&inspection->frames, exception->stack.frames[exception->stack.depth - 1],
                     NT_ROLE_THREAD | NT_ROLE_POOL | NT_ROLE_POOL_WORK))
        return false;
    for (size_t n = 0; n < inspection->count; n++)
        if (inspection->nodes[n].kind == NT_NODE_THREAD &&
            handles_unhandled(&inspection->frames, &inspection->nodes[n]))
            return true;
    return false;
}

/* The name of the child whose exit a thread waits for: "" if that is not known, NULL if none. */
static const char *awaited_child(const nt_inspection *inspection, const nt_node *node)
{
    const nt_node *child = node->edge_count ? &inspection->nodes[*node->edges] : NULL;

    if (node->kind != NT_NODE_THREAD || !child || child->kind != NT_NODE_CHILD)
        return NULL;
    return child->edge_count ? inspection->nodes[*child->edges].label : "";
}

/* Whether it is the exception, or else the thread, that ended its process. */
static bool is_of_crash(const nt_inquiry *inquiry, const nt_node *node, bool is_unhandled)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const char *type = moments->crash.exception_type, *dot;
    /* The runtime's handler of a crash waits for its reporter, even if no report then comes. */
    const char *child = awaited_child(&inquiry->end.inspection, node);

    if (!moments->crashed && node->kind == NT_NODE_FAILURE)
        return is_being_handled(&inquiry->end.inspection, node);
    if (!moments->crashed)
        return fault_of(&inquiry->member->facts) && child && strcmp(child, "createdump") == 0;
    if (!is_unhandled)
        return child && node->id == moments->crashed_thread;
    dot = strrchr(type, '.');
    return node->kind == NT_NODE_FAILURE && strcmp(node->label, dot ? dot + 1 : type) == 0;
}

/*
 * What the last look saw of the crash, if that has one place in the user's code; or NULL. A report
 * lacks the frames of an exception that was thrown again, and the caller of a native function.
 */
static const nt_node *find_crash(const nt_inquiry *inquiry, bool is_unhandled)
{
    const nt_inspection *inspection = &inquiry->end.inspection;
    const nt_node *found = NULL;

    for (size_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        if (!is_of_crash(inquiry, node, is_unhandled))
            continue;
        if (found && nt_users_frame(inspection, found) != nt_users_frame(inspection, node))
            return NULL;
        found = node;
    }
    return found && nt_users_frame(inspection, found) != NT_NO_FRAME ? found : NULL;
}

static void add_crash_place(const nt_inquiry *inquiry, const nt_node *seen, uint32_t frame,
                            nt_buf *text)
{
    const nt_inspection *inspection = &inquiry->end.inspection;

    if (seen) {
        nt_buf_putc(text, ' ');
        nt_add_place(text, &inspection->frames, nt_users_frame(inspection, seen));
    } else if (frame != NT_NO_FRAME) {
        nt_buf_putc(text, ' ');
        nt_add_place(text, frames_of(inquiry), frame);
    } else if (was_thrown_again(inquiry)) {
        nt_buf_puts(text, ", first thrown at a place that only the process's stderr shows");
    } else if (inquiry->analysis->last_moments.call_count) {
        nt_buf_puts(text, " outside the application's code");
    }
}

static bool add_fault(nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const nt_crash *crash = &moments->crash;
    const char *fault = fault_of(&inquiry->member->facts);
    uint32_t frame = crash_frame_of(inquiry);
    /* The runtime aborts on an unhandled exception. */
    bool is_unhandled = moments->crashed && *crash->exception_type &&
                        (!*crash->signal || strcmp(crash->signal, "SIGABRT") == 0);
    bool is_held = !moments->crashed && inquiry->member->facts.flags & NT_PROCESS_WAS_IN_HANG;
    const nt_node *seen =
        is_unhandled && frame != NT_NO_FRAME ? NULL : find_crash(inquiry, is_unhandled);
    nt_buf text = {0};

    if (!moments->crashed && !fault && !(is_held && seen))
        return false;
    if (is_unhandled || (seen && seen->kind == NT_NODE_FAILURE))
        nt_buf_printf(&text, "unhandled %s", is_unhandled ? crash->exception_type : seen->label);
    else if (moments->crashed && *crash->signal)
        nt_buf_puts(&text, crash->signal);
    else
        nt_buf_puts(&text, fault ? fault : "a fault");
    add_crash_place(inquiry, seen, frame, &text);
    if (is_unhandled && moments->message)
        nt_buf_printf(&text, ": %s", moments->message);
    if (is_held && seen && seen->kind == NT_NODE_FAILURE)
        nt_buf_puts(&text, "; a handler of UnhandledException keeps the process from ending");
    add_crash(inquiry, "crash", "crash", frame, seen, &text);
    return true;
}

/* A process that ended with no chance to say why, as when the kernel runs out of memory. */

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

static bool was_killed(const nt_inquiry *inquiry)
{
    const nt_job_process *facts = &inquiry->member->facts;
    const nt_analysis *analysis = inquiry->analysis;
    uint32_t oldest;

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
        (inquiry->runs_tests && !count_cases(inquiry, &oldest)))
        return false;
    return (facts->ending == NT_ENDING_SIGNAL && facts->code == KILL_SIGNAL) ||
           ended_abruptly(inquiry);
}

static void describe_kill(nt_buf *text, const nt_job_process *facts)
{
    if (facts->flags & NT_PROCESS_WAS_OOM_KILLED)
        nt_buf_puts(text, "the kernel ended it for lack of memory");
    else if (facts->ending == NT_ENDING_SIGNAL)
        nt_buf_puts(text, "SIGKILL ended it");
    else
        nt_buf_puts(text, "it ended without a word from its runtime, as after a crash or a kill");
    if (facts->memory)
        nt_buf_printf(text, ", when it held %s", nt_show_size(facts->memory).text);
    if (facts->memory && facts->memory_limit)
        nt_buf_printf(text, " of the %s that its control group allows",
                      nt_show_size(facts->memory_limit).text);
}

static const char *word_of_control_group(const nt_job_process *facts)
{
    if (facts->flags & NT_PROCESS_WAS_OOM_KILLED)
        return "its control group counted an out-of-memory kill at that moment";
    if (facts->flags & NT_PROCESS_HAS_OOM_COUNT)
        return "its control group counted no out-of-memory kill, so another cause is likelier";
    return "no control group says whether memory had run out";
}

static bool add_kill(nt_inquiry *inquiry)
{
    const nt_job_process *facts = &inquiry->member->facts;
    bool is_known = facts->ending == NT_ENDING_SIGNAL || (facts->flags & NT_PROCESS_WAS_OOM_KILLED);
    nt_diagnosis *diagnosis;
    nt_buf text = {0};

    if (!was_killed(inquiry))
        return false;
    diagnosis = nt_add_diagnosis(inquiry, "killed", "killed",
                                 nt_strdup(is_known ? "was killed" : "ended abruptly"));
    describe_kill(&text, facts);
    nt_strings_add(&diagnosis->evidence, word_of_control_group(facts));
    add_whereabouts(inquiry, diagnosis, &text);
    diagnosis->text = nt_buf_detach(&text);
    return true;
}

/* A test host that has exited within a test. Even with code 0 the other tests have not run. */
static bool add_exit(nt_inquiry *inquiry)
{
    const nt_job_process *facts = &inquiry->member->facts;
    /* vstest's host exits with 0 whatever became of the tests. */
    bool is_untimely =
        facts->code && strstr(facts->command, "testhost.") && !nt_job_has_passed(inquiry);
    nt_diagnosis *diagnosis;
    nt_buf text = {0};

    if (facts->ending != NT_ENDING_EXITED || facts->flags & NT_PROCESS_WAS_IN_HANG ||
        !(inquiry->end.is_fatal || is_untimely))
        return false;
    diagnosis = nt_add_diagnosis(inquiry, "exited", "exited", nt_strdup("exited"));
    nt_buf_printf(&text, "the test host exited with code %" PRIu32 "%s", facts->code,
                  inquiry->end.is_fatal
                      ? " while a test was running"
                      : ", as by Environment.Exit; which test did that is not known");
    add_whereabouts(inquiry, diagnosis, &text);
    diagnosis->text = nt_buf_detach(&text);
    return true;
}

void nt_diagnose_death(nt_inquiry *inquiry)
{
    if (inquiry->is_told)
        return;
    inquiry->is_told = (death_matters(inquiry) &&
                        (add_overflow(inquiry) || add_fault(inquiry) || add_kill(inquiry))) ||
                       add_exit(inquiry);
}
