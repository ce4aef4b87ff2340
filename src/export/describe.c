#include "ntrace/export/describe.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/export/heap.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"
#include "ntrace/profile/clock_time.h"

#define NOTABLE_CPU_TIME (100 * NT_MILLISECOND)
enum {
    GAPS_SHOWN = 4
};

char *nt_describe_thread(const nt_profile *profile, uint32_t thread)
{
    return nt_format("%" PRIu64 "%s", profile->threads[thread].id,
                     nt_is_main_thread(profile, thread) ? " (main)" : "");
}

char *nt_describe_track(const nt_thread *thread, nt_metric metric)
{
    bool named = thread->name && metric == NT_METRIC_CPU;

    if (metric == NT_METRIC_HEAP)
        return nt_strdup(nt_metrics[metric].title);
    if (metric > NT_METRIC_CPU)
        return nt_format("%s, all threads", nt_metrics[metric].title);
    return nt_format("Thread (%" PRIu64 ")%s%s", thread->id, named ? " " : "",
                     named ? thread->name : "");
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
        return nt_format("%s closed the trace in good order.",
                         tally->has_read_names && !tally->rundown_begun ? "ntrace" : "The runtime");
    if (status == NT_RECOVERED)
        return nt_format("Closed by ntrace, since %s. The last 100 ms may be missing.",
                         seal_reason ? seal_reason : "the runtime did not");
    return nt_format("The trace is truncated%s%s%s, and was read as far as it goes. `ntrace "
                     "repair` closes it.",
                     *reading->damage ? " (" : "", reading->damage, *reading->damage ? ")" : "");
}

/* The trace may be another system's, so only the numbers that all of them share have names. */
static const char *name_of_signal(uint32_t number)
{
    static const char *const names[] = {
        [1] = "SIGHUP",   [2] = "SIGINT",   [3] = "SIGQUIT", [4] = "SIGILL",
        [5] = "SIGTRAP",  [6] = "SIGABRT",  [8] = "SIGFPE",  [9] = "SIGKILL",
        [11] = "SIGSEGV", [13] = "SIGPIPE", [15] = "SIGTERM"};

    return number < NT_COUNT(names) ? names[number] : NULL;
}

char *nt_describe_member_ending(const nt_job_member *member)
{
    const nt_job_process *facts = &member->facts;
    const char *signal = name_of_signal(facts->code);

    if (member->is_from_header)
        return nt_format("trace %s", nt_status_name(nt_tally_status(
                                         &nt_last_trace(member)->reading.tally, false)));
    if (facts->flags & NT_PROCESS_WAS_OOM_KILLED)
        return nt_strdup("killed for lack of memory");
    if (facts->ending == NT_ENDING_SIGNAL)
        return signal ? nt_format("killed by %s", signal)
                      : nt_format("killed by signal %" PRIu32, facts->code);
    /* Windows ends a crashed process with a status that is known in hexadecimal. */
    if (facts->ending == NT_ENDING_EXITED)
        return facts->code > INT32_MAX ? nt_format("exit 0x%" PRIX32, facts->code)
                                       : nt_format("exit %" PRIu32, facts->code);
    return nt_strdup(facts->ending ? "ended" : "still running");
}

char *nt_describe_choice(const nt_job_member *chosen)
{
    nt_buf text = {0};

    nt_buf_printf(&text, "What follows is of %s, pid %" PRIu32, chosen->facts.name,
                  chosen->facts.pid);
    if (chosen->trace_count > 1)
        nt_buf_printf(&text, ", from the last of its %zu traces", chosen->trace_count);
    nt_buf_puts(&text, ". --process chooses another.");
    return nt_buf_detach(&text);
}

char *nt_describe_no_samples(const nt_analysis *analysis)
{
    const nt_tally *tally = &analysis->reading.tally;

    if (nt_has_only_a_heap(analysis))
        return nt_strdup("There are no samples: it is a heap snapshot. Add --metric heap.");
    if (tally->header.is_shared && !tally->samples)
        return nt_strdup("There are no samples of where threads waited: of a collect-linux file, "
                         "ntrace shows the CPU time.");
    if (analysis->last_seen.seen_count)
        return nt_strdup("No samples are left: no thread was seen running managed code. Leave "
                         "out --managed-only to see where they waited.");
    if (!tally->samples && nt_was_recording(analysis, "on-demand"))
        return nt_strdup("There are no samples: the process was not recorded, as under --preset "
                         "ci. To get them, add --keep-on always.");
    if (!tally->samples && nt_was_recording(analysis, "samples") &&
        analysis->duration > 2 * analysis->profile.interval + NT_SECOND)
        return nt_strdup("There are no samples of threads: the runtime's sampler was on, but sent "
                         "none. NativeAOT has one from .NET 10 on.");
    if (!tally->samples && analysis->profile.interval)
        return nt_format("There are no samples: the trace ended before the first was taken, "
                         "one every %s.",
                         nt_show_duration(analysis->profile.interval).text);
    if (!tally->samples && nt_was_recording(analysis, "samples"))
        return nt_strdup("There are no samples: the trace ended before the first was taken.");
    if (tally->samples)
        return nt_format("There are no samples between %s and %s; the whole trace has %s.",
                         nt_show_duration(analysis->profile.window.from).text,
                         nt_show_duration(analysis->profile.window.to).text,
                         nt_show_count(tally->samples).text);
    if (analysis->profile.totals.all[NT_METRIC_CPU])
        return nt_strdup("There are no samples of where threads waited, only CPU time. To get "
                         "them, add " NT_SAMPLER_FLAGS ".");
    if (!tally->events)
        return nt_strdup("There are no samples: the trace ends before its first event.");
    return nt_strdup(
        "There are no samples: the trace was recorded without the sampler, as with "
        "--profile gc-collect, --clrevents or --providers alone. To get them, add " NT_SAMPLER_FLAGS
        ".");
}

static void describe_gaps(const nt_reading *reading, nt_strings *doubts)
{
    int64_t start = reading->tally.header.start_time;

    for (size_t i = 0; i < NT_MIN(reading->gap_count, GAPS_SHOWN); i++) {
        nt_gap gap = reading->gaps[i];

        nt_strings_format(
            doubts, "There is a gap from %s to %s (%s to %s), where a file is missing or cut.",
            nt_show_duration(gap.from).text, nt_show_duration(gap.to).text,
            nt_show_clock_time(nt_moment_after(start, gap.from)).text,
            nt_show_clock_time(nt_moment_after(start, gap.to)).text);
    }
    if (reading->gap_count > GAPS_SHOWN)
        nt_strings_format(doubts, "There are %zu gaps in all.", reading->gap_count);
}

void nt_describe_doubts(const nt_reading *reading, nt_strings *doubts)
{
    describe_gaps(reading, doubts);
    if (reading->tally.trailing_bytes)
        nt_strings_adopt(doubts, nt_describe_trailer(reading));
    if (reading->tally.lost)
        nt_strings_format(doubts,
                          "The runtime dropped %s events, so counts are too low. "
                          "Record with a larger --buffersize.",
                          nt_show_count(reading->tally.lost).text);
}

static const char *why_names_are_missing(const nt_analysis *analysis, bool has_no_name)
{
    if (analysis->reading.tally.header.is_shared)
        return ", because the file has no symbols for them";
    if (analysis->aot_program && analysis->reading.tally.ended)
        return ", because " NT_AOT_NEEDS_SYMBOLS;
    if (analysis->aot_program && !nt_file_has_writer(analysis->path))
        return ". `ntrace repair` names them, while the NativeAOT program is still in its place";
    if (nt_tally_rundown(&analysis->reading.tally) == NT_RUNDOWN_FULL)
        return has_no_name ? ", since " NT_MAY_BE_AOT : "";
    if (!nt_has_sidecars(analysis->path))
        return analysis->reading.tally.has_read_names ? ", because " NT_UNREAD_NAMES
                                                      : ", because the trace has no full rundown";
    if (nt_file_has_writer(analysis->path))
        return ", because those come at its end";
    return ". The names are saved beside the trace: run `ntrace repair` on it to add them";
}

static void describe_missing_names(const nt_analysis *analysis, nt_strings *doubts)
{
    uint64_t unnamed = analysis->frame_count - analysis->named_count;

    if (!analysis->reading.tally.ended && nt_file_has_writer(analysis->path))
        nt_strings_add(doubts,
                       "It is still being recorded. `ntrace snapshot` takes a closed copy.");
    if (unnamed <= analysis->frame_count / 20)
        return;
    nt_strings_format(doubts, "%.0f%% of the frames have no name and show as %s%s.",
                      100.0 * (double)unnamed / (double)analysis->frame_count, NT_UNNAMED,
                      why_names_are_missing(analysis, !analysis->named_count));
}

static void describe_missing_cpu(const nt_analysis *analysis, nt_strings *doubts)
{
    const nt_cpu_facts *cpu = &analysis->cpu;
    uint64_t shown = analysis->profile.totals.all[NT_METRIC_CPU];

    if (cpu->source != NT_CPU_SAMPLED)
        return;
    if (cpu->lost_samples)
        nt_strings_format(doubts,
                          "%s CPU samples were lost, so %s of CPU time is missing. "
                          "Record with a longer --cpu-interval.",
                          nt_show_count(cpu->lost_samples).text,
                          nt_show_duration(cpu->lost_time).text);
    if (cpu->clock_time - cpu->clock_time / 5 > shown + cpu->lost_time + NOTABLE_CPU_TIME)
        nt_strings_format(doubts,
                          "The CPU samples cover only %s of the %s that the "
                          "threads' own clocks counted.",
                          nt_show_duration(shown).text, nt_show_duration(cpu->clock_time).text);
}

static void describe_missing_lines(const nt_analysis *analysis, nt_strings *doubts)
{
    const nt_strings *problems = &analysis->line_problems;

    if (problems->count == 1)
        nt_strings_format(doubts, "Some source lines are missing: %s.", problems->items[0]);
    else if (problems->count)
        nt_strings_format(doubts, "The source lines of %zu modules are missing. For one, %s.",
                          problems->count, problems->items[0]);
}

static void describe_edge(const nt_edge *edge, nt_strings *doubts)
{
    if (edge->is_ambiguous)
        nt_strings_format(doubts,
                          "%s counts from the start of the trace. For that time "
                          "of day, write T%s.",
                          edge->clock, edge->clock);
}

char *nt_describe_trigger(const nt_analysis *analysis)
{
    const nt_trigger *trigger = &analysis->trigger;
    bool is_its_moment = trigger->from && analysis->profile.window.from == trigger->from;

    if (!trigger->what)
        return NULL;
    return nt_format(
        "Saved at %s because of %s.%s",
        nt_show_clock_time(nt_moment_after(analysis->profile.start_time, trigger->fired)).text,
        trigger->what,
        is_its_moment ? " This is that moment; --from 0 shows the time before it too." : "");
}

void nt_describe_profile_doubts(const nt_analysis *analysis, nt_strings *doubts)
{
    describe_edge(&analysis->profile.window.from_edge, doubts);
    describe_edge(&analysis->profile.window.to_edge, doubts);
    if (!analysis->pid && analysis->reading.tally.processes > 1)
        nt_strings_format(doubts,
                          "These are %s processes together. --process chooses one of a named file.",
                          nt_show_count(analysis->reading.tally.processes).text);
    describe_missing_names(analysis, doubts);
    describe_missing_cpu(analysis, doubts);
    describe_missing_lines(analysis, doubts);
    nt_describe_heap_doubts(&analysis->heap, doubts);
}

char *nt_describe_cpu_source(const nt_cpu_facts *cpu)
{
    if (cpu->source == NT_CPU_ESTIMATE)
        return nt_format("This is an estimate, from each thread's CPU time and the runtime's "
                         "samples, which favour safe points. The threads' times are true, but a "
                         "method's share may be far off. %s",
                         cpu->advice ? cpu->advice
                                     : "On Linux, --cpu-samples on records true ones.");
    if (cpu->is_by_interrupts)
        return nt_format("From %s sample%s that ntrace took by interrupting threads. Time in the "
                         "kernel counts for the code that called it.",
                         nt_show_count(cpu->samples).text, cpu->samples == 1 ? "" : "s");
    return nt_format("From %s sample%s by the kernel.%s", nt_show_count(cpu->samples).text,
                     cpu->samples == 1 ? "" : "s",
                     cpu->kernel_time ? " It did not let its own time be sampled, so that is known "
                                        "only by thread, as " NT_KERNEL_TIME "."
                                      : "");
}

static char *describe_no_cpu(const nt_analysis *analysis)
{
    if (analysis->cpu.source)
        return nt_format("No CPU time was recorded between %s and %s.",
                         nt_show_duration(analysis->profile.window.from).text,
                         nt_show_duration(analysis->profile.window.to).text);
    return nt_format("There is no CPU time in the trace: it was recorded by another tool, by an "
                     "older ntrace, or without samples.%s",
                     analysis->reading.tally.samples ? " Try --metric wall." : "");
}

static bool is_cut(const nt_analysis *analysis)
{
    return analysis->profile.window.from || analysis->profile.window.to < analysis->duration;
}

static int fail_for_events(const nt_analysis *analysis, const nt_metric_info *metric,
                           nt_error *error)
{
    nt_fail(error, NT_E_DAMAGED, "%s has nothing for --metric %s%s", analysis->path, metric->name,
            is_cut(analysis) ? " in that time" : "");
    if (!analysis->recorded)
        return nt_fail(error, NT_E_DAMAGED,
                       "%s: either none happened, or it was recorded without `--with %s`",
                       error->text, metric->with);
    if (nt_was_not_recording(analysis, metric->with))
        return nt_fail(error, NT_E_DAMAGED, "%s: it was recorded without `--with %s`", error->text,
                       metric->with);
    return nt_fail(error, NT_E_DAMAGED, "%s: those events were on, and none happened", error->text);
}

int nt_require_metric(const nt_analysis *analysis, nt_metric metric, nt_error *error)
{
    char *why;

    if (analysis->profile.totals.all[metric])
        return 0;
    if (metric == NT_METRIC_HEAP)
        return nt_fail(
            error, NT_E_DAMAGED,
            "%s has no heap snapshot%s: `ntrace heap -o` saves one, as does `--with heap` "
            "when a `memory` condition fires",
            analysis->path, is_cut(analysis) ? " in that time" : "");
    if (nt_metrics[metric].with && !nt_has_only_a_heap(analysis))
        return fail_for_events(analysis, &nt_metrics[metric], error);
    why = metric == NT_METRIC_CPU && !nt_has_only_a_heap(analysis)
              ? describe_no_cpu(analysis)
              : nt_describe_no_samples(analysis);
    why[0] = nt_lower(why[0]);
    why[strlen(why) - 1] = '\0';
    nt_fail(error, NT_E_DAMAGED, "%s: %s", analysis->path, why);
    free(why);
    return -1;
}
