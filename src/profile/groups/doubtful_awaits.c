/* Reasons not to trust the list of the awaits that were pending at the end. */
#include "kind.h"

static nt_hang_hint hint(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    const nt_await_stats *awaits = &analysis->stats.awaits;
    bool has_ends = awaits->finished || nt_was_recording(analysis, "awaits");

    (void)groups;
    if (awaits->too_many && has_ends)
        return (nt_hang_hint){"Too many awaits were pending at once to follow them."};
    if (awaits->too_many)
        return (nt_hang_hint){"Too many awaits were pending at once to follow them. They also pile "
                              "up if their ends are not recorded, as they are with:",
                              NT_AWAIT_FLAGS};
    if (awaits->pending && !has_ends && !analysis->profile.frames.is_service)
        return (nt_hang_hint){"No await was seen to end. Finished ones count as pending unless the "
                              "trace was recorded at level 5, as with:",
                              NT_AWAIT_FLAGS};
    if (awaits->pending && nt_has_holes(&analysis->reading))
        return (nt_hang_hint){
            "Events were dropped, so an await that is listed as pending may have ended."};
    return (nt_hang_hint){0};
}

const nt_cause_kind nt_doubtful_awaits = {"doubtful awaits", .hint = hint};
