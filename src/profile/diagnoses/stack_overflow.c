/* A crash for want of stack. */
#include <string.h>

#include "death.h"
#include "wording.h"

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

static void examine(nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const nt_job_process *facts = &inquiry->member->facts;
    const nt_crash_call *call = find_recursion(inquiry);
    const char *type = moments->crashed ? moments->crash.exception_type : "";
    bool is_named = strcmp(type, "System.StackOverflowException") == 0 ||
                    (facts->ending == NT_ENDING_EXITED && facts->code == WINDOWS_STACK_OVERFLOW);
    nt_diagnosis *diagnosis;

    if (!(is_named || (!*type && call && call->repeats >= LEAST_REPEATS)) ||
        !nt_death_matters(inquiry))
        return;
    diagnosis = nt_add_crash(inquiry, call ? call->frame : nt_crash_frame_of(inquiry));
    if (call)
        diagnosis->text = nt_format("the call %s recursed until no stack was left",
                                    nt_say_place(inquiry, call->frame));
    else
        diagnosis->text = nt_strdup("a thread ran out of stack");
}

const nt_diagnosis_kind nt_stack_overflow = {"stack-overflow", "stack overflow", examine};
