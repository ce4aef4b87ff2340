/* Reasons not to trust the list of the awaits that were pending at the end. */
#include "kind.h"

static void describe(const nt_analysis *analysis, nt_diagnosis *diagnosis)
{
    const nt_await_stats *awaits = &analysis->stats.awaits;

    if (awaits->too_many) {
        diagnosis->text =
            nt_strdup("Too many awaits were pending at once to follow them. They "
                      "also pile up if their ends are not recorded, as they are with:");
        diagnosis->flags = NT_AWAIT_FLAGS;
    } else if (awaits->pending && !awaits->finished) {
        diagnosis->text = nt_strdup("No await was seen to end. Finished ones count as pending "
                                    "unless the trace was recorded at level 5, as with:");
        diagnosis->flags = NT_AWAIT_FLAGS;
    } else if (awaits->pending && analysis->reading.tally.lost) {
        diagnosis->text =
            nt_strdup("Events were dropped, so an await that is listed as pending may have ended.");
    }
}

const nt_diagnosis_kind nt_doubtful_awaits = {"doubtful awaits", .describe = describe};
