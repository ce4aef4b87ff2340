#include "ntrace/nettrace/tally.h"

#include "ntrace/base/units.h"

uint64_t nt_ticks_to_ns(const nt_trace_header *header, uint64_t ticks)
{
    uint64_t frequency = header->frequency;

    if (frequency == NT_SECOND || !frequency)
        return ticks;
    /* Whole seconds are converted apart, so that the product cannot overflow. */
    return ticks / frequency * NT_SECOND +
           (uint64_t)((double)(ticks % frequency) * (double)NT_SECOND / (double)frequency);
}

uint64_t nt_trace_time(const nt_trace_header *header, uint64_t timestamp)
{
    return nt_ticks_to_ns(header, timestamp - NT_MIN(timestamp, header->start_ticks));
}

nt_rundown nt_tally_rundown(const nt_tally *tally)
{
    if (tally->rundown_ended && !tally->rundown_lost)
        return NT_RUNDOWN_FULL;
    return tally->rundown_begun ? NT_RUNDOWN_PARTIAL : NT_RUNDOWN_NONE;
}

nt_status nt_tally_status(const nt_tally *tally, bool rundown_expected)
{
    nt_rundown rundown = nt_tally_rundown(tally);

    if (!tally->ended || tally->damaged_bytes || tally->flawed)
        return NT_TRUNCATED;
    if (tally->sealed)
        return NT_RECOVERED;
    if (rundown == NT_RUNDOWN_FULL)
        return NT_COMPLETE;
    if (rundown == NT_RUNDOWN_PARTIAL || rundown_expected || tally->unfinished)
        return NT_TRUNCATED;
    return NT_COMPLETE;
}

const char *nt_status_name(nt_status status)
{
    static const char *const names[] = {"complete", "recovered", "truncated"};

    return names[status];
}

const char *nt_rundown_name(nt_rundown rundown)
{
    static const char *const names[] = {"none", "partial", "full"};

    return names[rundown];
}
