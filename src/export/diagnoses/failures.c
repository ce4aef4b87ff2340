/* Why a test has failed, from the last look in which it ran. */
#include "../inspection/phrases.h"
#include "inquiry.h"

enum {
    MOST_NEIGHBOURS = 3
};

static void cite_ending(nt_diagnosis *diagnosis, const nt_inspection *inspection,
                        const nt_node *failed, uint32_t n)
{
    uint32_t frame = NT_NO_FRAME;
    nt_buf line = {0};

    if (n != NT_NO_NODE) {
        const nt_node *exception = &inspection->nodes[n];

        frame = nt_users_frame(inspection, exception);
        nt_buf_printf(&line, "%s then failed with %s",
                      failed->count ? "it, or a later case of the same method," : "it",
                      *exception->label ? exception->label : "an exception");
    } else if (failed->flags & NT_IS_ENDED) {
        nt_buf_puts(
            &line,
            "it still ran when its host exited, as it would after its framework's time limit");
    } else {
        nt_buf_puts(&line, "its framework's time limit then ended it");
    }
    if (frame != NT_NO_FRAME) {
        nt_buf_putc(&line, ' ');
        nt_add_place(&line, &inspection->frames, frame);
    }
    nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
}

static void cite_stall(nt_diagnosis *diagnosis, const char *what, uint64_t lost, uint64_t watched)
{
    nt_strings_format(&diagnosis->evidence, "%s for %s of the last %s", what,
                      nt_show_duration(lost).text, nt_show_duration(watched).text);
}

static void cite_stalls(nt_diagnosis *diagnosis, const nt_inspection *inspection,
                        const nt_failure *failure)
{
    size_t blocked, threads = nt_count_pool_threads(inspection, &blocked);

    if (failure->was_crowded)
        cite_stall(diagnosis, "the machine stalled it: the process waited for a core",
                   inspection->stalls.crowded, inspection->stalls.watched);
    if (failure->was_collecting)
        cite_stall(diagnosis, "the GC stalled it: all threads were stopped",
                   inspection->stalls.collecting, inspection->stalls.watched);
    if (failure->was_queued)
        nt_strings_format(&diagnosis->evidence,
                          "the thread pool stalled it: work was queued, and %zu of %zu threads "
                          "were blocked",
                          blocked, threads);
    if (inspection->stalls.watched && !failure->was_crowded && !failure->was_collecting &&
        !failure->was_queued)
        nt_strings_add(&diagnosis->evidence,
                       "neither the machine, the GC nor the thread pool stalled it");
}

/* What lingers elsewhere in the process is not this case's. */
static void cite_lingering(nt_diagnosis *diagnosis, const nt_inspection *inspection,
                           const nt_cause *cause)
{
    const nt_node *place = &inspection->nodes[cause->path[cause->place]];
    uint32_t frame = nt_users_frame(inspection, place);
    nt_buf line = {0};

    if (!(place->flags & NT_IS_LINGERING) || frame == NT_NO_FRAME)
        return;
    nt_buf_printf(&line, "it left %s %s ", place->kind == NT_NODE_THREAD ? "a thread" : "an await",
                  place->flags & NT_IS_RUNNING ? "running" : "stuck");
    nt_add_place(&line, &inspection->frames, frame);
    nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
}

static void cite_neighbours(nt_diagnosis *diagnosis, const nt_inspection *inspection, uint32_t own,
                            size_t most)
{
    nt_buf line = {0};
    size_t count = 0;

    for (uint32_t n = 0; n < inspection->count; n++)
        if (n != own && nt_is_case(&inspection->nodes[n]) && count++ < most)
            nt_buf_printf(&line, "%s%s", count > 1 ? ", " : "beside it ran ",
                          inspection->nodes[n].label);
    if (count > most)
        nt_buf_printf(&line, " and %zu more", count - most);
    if (count)
        nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
}

/* Returns whether there was anything to say. */
static bool add_case(nt_inquiry *inquiry, const nt_look_back *look, uint32_t n, bool was_asked)
{
    const nt_inspection *inspection = &look->inspection;
    nt_failure failure = nt_failure_of(inspection, &look->findings, n);
    nt_label age = nt_show_duration(inspection->nodes[n].steady);
    bool has_failed = inspection->nodes[n].flags & NT_IS_FAILED;
    nt_diagnosis *diagnosis;
    nt_buf text = {0};

    if (!was_asked && !failure.is_telling) {
        nt_cause_free(&failure.cause);
        return false;
    }
    diagnosis = has_failed ? nt_add_diagnosis(inquiry, "failed-test", "failed test",
                                              nt_format("failed after %s", age.text))
                           : nt_add_diagnosis(inquiry, "running-test", "running test",
                                              nt_format("had spent %s", age.text));
    nt_set_case(diagnosis, inspection, n);
    nt_tell_cause(diagnosis, &text, look, &failure.cause, true);
    nt_tell_child(inquiry, &text, look, &failure.cause);
    diagnosis->text = nt_buf_detach(&text);
    if (has_failed) {
        cite_ending(diagnosis, inspection, &inspection->nodes[n], failure.exception);
        cite_lingering(diagnosis, inspection, &failure.cause);
        cite_stalls(diagnosis, inspection, &failure);
    }
    cite_neighbours(diagnosis, inspection, n, was_asked ? NT_SLOWEST_TESTS : MOST_NEIGHBOURS);
    nt_cause_free(&failure.cause);
    return true;
}

static void add_cases(nt_inquiry *inquiry, const nt_look_back *look, unsigned flags,
                      const char *pattern, size_t *room)
{
    for (uint32_t n = 0; n < look->inspection.count && *room; n++) {
        const nt_node *node = &look->inspection.nodes[n];

        if (nt_is_case(node) && (node->flags & NT_IS_FAILED) == flags &&
            (!pattern || nt_glob_within(pattern, node->label)))
            *room -= add_case(inquiry, look, n, pattern);
    }
}

static void add_ended(nt_inquiry *inquiry, const char *pattern, size_t *room)
{
    const nt_tests *tests = &inquiry->analysis->tests;

    for (size_t i = 0; i < tests->timed && *room; i++) {
        const nt_test *test = &tests->slowest.items[i];
        nt_diagnosis *diagnosis;

        if (!nt_glob_within(pattern, test->name))
            continue;
        diagnosis = nt_add_diagnosis(inquiry, "ended-test", "ended test",
                                     nt_format("spent %s%s",
                                               tests->source == NT_TESTS_BY_STACKS ? "over " : "",
                                               nt_show_duration(test->duration).text));
        diagnosis->test = nt_strdup(test->name);
        diagnosis->text = nt_format("it began at %s; --from and --to show what ran then",
                                    nt_show_duration(test->start).text);
        --*room;
    }
}

/* A case that is given up runs on. If it was the last, its host exits before another look. */
void nt_note_time_limits(nt_inquiry *inquiry)
{
    const nt_job_process *facts = &inquiry->member->facts;
    nt_look_back *end = &inquiry->end;

    if (!end->is_fatal || facts->ending != NT_ENDING_EXITED ||
        nt_exiting_case(&end->inspection, &end->findings) != NT_NO_NODE)
        return;
    for (size_t n = 0; n < end->inspection.count; n++) {
        nt_node *node = &end->inspection.nodes[n];

        if (nt_is_case(node) && node->flags & NT_IS_TIMED) {
            node->flags |= NT_IS_FAILED;
            inquiry->is_told = true;
        }
    }
}

void nt_diagnose_failures(nt_inquiry *inquiry, const char *pattern, size_t *room)
{
    const nt_analysis *analysis = inquiry->analysis;
    size_t before = *room;

    for (size_t i = 0; i < analysis->inspection_count && *room; i++) {
        nt_look_back look;

        if (!nt_look_at(&look, &analysis->inspections[i]))
            continue;
        add_cases(inquiry, &look, NT_IS_FAILED, pattern, room);
        nt_look_back_free(&look);
    }
    add_cases(inquiry, &inquiry->end, NT_IS_FAILED, pattern, room);
    if (pattern)
        add_cases(inquiry, &inquiry->end, 0, pattern, room);
    if (pattern && *room == before)
        add_ended(inquiry, pattern, room);
}
