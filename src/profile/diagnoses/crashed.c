/* A process that an unhandled exception or a fault has ended. */
#include <string.h>

#include "death.h"
#include "wording.h"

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

static void examine(nt_inquiry *inquiry)
{
    const nt_last_moments *moments = &inquiry->analysis->last_moments;
    const char *fault = fault_of(&inquiry->member->facts), *place;
    uint32_t frame = nt_crash_frame_of(inquiry);
    const nt_crash *crash = &moments->crash;
    nt_diagnosis *diagnosis;

    if (!(moments->crashed || fault) || inquiry->diagnoses->count > inquiry->first ||
        !nt_death_matters(inquiry))
        return;
    diagnosis = nt_add_crash(inquiry, frame);
    place =
        moments->call_count ? nt_keep(inquiry, nt_format(" %s", nt_say_place(inquiry, frame))) : "";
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

const nt_diagnosis_kind nt_crashed = {"crash", "crash", examine};
