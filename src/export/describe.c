#include "ntrace/export/describe.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"

char *nt_describe_thread(const nt_profile *profile, uint32_t thread)
{
    return nt_format("%" PRIu64 "%s", profile->threads[thread].id,
                     nt_is_main_thread(profile, thread) ? " (main)" : "");
}

bool nt_end_is_missing(const nt_analysis *analysis)
{
    return nt_tally_status(&analysis->reading.tally, false) != NT_COMPLETE &&
           analysis->profile.window.to >= analysis->duration;
}

char *nt_describe_ending(const nt_reading *reading, const char *seal_reason)
{
    const nt_tally *tally = &reading->tally;
    nt_status status = nt_tally_status(tally, false);

    if (status == NT_COMPLETE)
        return nt_strdup("The runtime closed the trace in good order.");
    if (status == NT_RECOVERED)
        return nt_format("Closed by ntrace, since %s. The last 100 ms may be missing.",
                         seal_reason ? seal_reason : "the runtime did not");
    return nt_format("The trace is truncated%s%s%s, and was read as far as it goes. `ntrace "
                     "repair` closes it.",
                     *reading->damage ? " (" : "", reading->damage, *reading->damage ? ")" : "");
}

char *nt_describe_no_samples(const nt_analysis *analysis)
{
    const nt_tally *tally = &analysis->reading.tally;

    if (analysis->last_seen.seen_count)
        return nt_strdup("No samples are left: no thread was seen running managed code. Leave "
                         "out --managed-only to see where they waited.");
    if (tally->samples)
        return nt_format("There are no samples between %s and %s; the whole trace has %s.",
                         nt_show_duration(analysis->profile.window.from).text,
                         nt_show_duration(analysis->profile.window.to).text,
                         nt_show_count(tally->samples).text);
    if (!tally->events)
        return nt_strdup("There are no samples: the trace ends before its first event.");
    return nt_strdup("There are no samples: the trace was recorded without the sampler, as with "
                     "--profile gc-collect, --clrevents or --providers alone, or of a NativeAOT "
                     "program, which has none. To get them, add " NT_SAMPLER_FLAGS ".");
}

void nt_describe_doubts(const nt_reading *reading, nt_strings *doubts)
{
    if (reading->tally.trailing_bytes)
        nt_strings_adopt(doubts, nt_describe_trailer(reading));
    if (reading->tally.lost)
        nt_strings_adopt(doubts, nt_format("The runtime dropped %s events, so counts are too low. "
                                           "Record with a larger --buffersize.",
                                           nt_show_count(reading->tally.lost).text));
}

static const char *why_names_are_missing(const nt_analysis *analysis)
{
    if (nt_tally_rundown(&analysis->reading.tally) == NT_RUNDOWN_FULL)
        return "";
    if (!nt_has_sidecars(analysis->path))
        return ", because the trace has no full rundown";
    if (nt_file_has_writer(analysis->path))
        return ", because it is still being recorded. `ntrace snapshot` takes a copy with names";
    return ". The names are saved beside the trace: run `ntrace repair` on it to add them";
}

void nt_describe_missing_names(const nt_analysis *analysis, nt_strings *doubts)
{
    uint64_t unnamed = analysis->frame_count - analysis->named_count;

    if (unnamed <= analysis->frame_count / 20)
        return;
    nt_strings_adopt(doubts, nt_format("%.0f%% of the frames have no name and show as %s%s.",
                                       100.0 * (double)unnamed / (double)analysis->frame_count,
                                       NT_UNNAMED, why_names_are_missing(analysis)));
}

int nt_require_metric(const nt_analysis *analysis, nt_metric metric, nt_error *error)
{
    char *why;

    if (analysis->profile.totals.all[metric])
        return 0;
    why = nt_describe_no_samples(analysis);
    why[0] = nt_lower(why[0]);
    why[strlen(why) - 1] = '\0';
    nt_fail(error, NT_E_DAMAGED, "%s: %s", analysis->path, why);
    free(why);
    return -1;
}
