/* The text report's last section: where each thread was at the end. */
#include "sections.h"

#include <string.h>

#include "ntrace/export/describe.h"

/* What fits a screen. */
enum {
    GROUP_ROWS = 8,
    SUSPECT_ROWS = 24, /* a second screen is better than a missing culprit */
    STACK_LINES = 14,  /* after these, the less likely groups lose their outer calls */
    TELLING_CALLS = 3,
    THREAD_IDS = 4
};

typedef struct {
    nt_layout *layout;
    const nt_report_style *style;
    const nt_analysis *analysis;
    size_t lines;
    bool shortened;
} section;

static void add_ids(section *s, nt_buf *list, const nt_thread_group *group)
{
    size_t shown = s->style->verbose ? group->count : NT_MIN(group->count, THREAD_IDS);

    for (size_t i = 0; i < shown; i++) {
        char *id = nt_describe_thread(&s->analysis->profile, group->threads[i]);

        nt_buf_printf(list, "%s%s", i ? ", " : "", id);
        free(id);
    }
    if (shown < group->count) {
        nt_buf_puts(list, ", ...");
        s->shortened = true;
    }
}

static void add_title(section *s, const nt_thread_group *group)
{
    const char *cause = group->cause.phrase;
    nt_buf title = {0}, ids = {0};

    add_ids(s, &ids, group);
    if (group->count == 1)
        nt_buf_printf(&title, "Thread %s, ", ids.data);
    else
        nt_buf_printf(&title, "%s threads, ", nt_show_count(group->count).text);
    nt_buf_puts(&title, group->running ? "running" : "waiting");
    if (!group->running && group->unchanged > NT_MILLISECOND) /* a stand-in knows no more */
        nt_buf_printf(&title, " here for %s", nt_show_duration(group->unchanged).text);
    if (cause)
        nt_buf_printf(&title, ", %s", cause);
    nt_layout_block_line(s->layout, 2, NT_PLAIN, title.data, group->count > 1 ? ids.data : NULL);
    s->lines++;
    nt_buf_free(&title);
    nt_buf_free(&ids);
}

static const nt_function *call_at(const section *s, const nt_thread_group *group, size_t at)
{
    return nt_function_of(&s->analysis->profile.frames, group->stack.frames[at]);
}

/* A shortened stack keeps what it waits in, the call that the application made, and its caller. */
static bool tells(const section *s, const nt_thread_group *group, size_t at, bool terse)
{
    const nt_function *call = call_at(s, group, at), *anchor = call_at(s, group, group->anchor);

    if (s->style->verbose || at == group->anchor || at == group->waits_in ||
        strcmp(call->name, NT_CUT_STACK) == 0)
        return true;
    if (anchor->origin == NT_ORIGIN_RUNTIME)
        return false;
    if (at + 1 == group->anchor)
        return call->brief != call_at(s, group, group->waits_in)->brief;
    /* Overloads that call each other would look like one line twice. */
    return !terse && at > group->anchor && at < group->anchor + TELLING_CALLS &&
           call->origin >= anchor->origin && call->brief != call_at(s, group, at - 1)->brief;
}

static void add_call(section *s, uint32_t frame, size_t left_out)
{
    const nt_frames *frames = &s->analysis->profile.frames;
    const nt_function *call = nt_function_of(frames, frame);
    char *place = nt_frame_place(&frames->items[frame]);
    char *text = nt_format("%s%s%s%s", s->style->verbose ? call->name : call->brief,
                           place ? " at " : "", place ? place : "", nt_inlined_mark(call));
    char *aside = left_out ? nt_format("+%zu caller%s", left_out, nt_plural(left_out)) : NULL;

    nt_layout_block_line(s->layout, 6, call->origin == NT_ORIGIN_APPLICATION ? NT_BOLD : NT_PLAIN,
                         text, aside);
    s->lines++;
    s->shortened |= left_out > 0;
    free(aside);
    free(text);
    free(place);
}

static void add_stack(section *s, const nt_thread_group *group)
{
    bool terse = !s->style->rows && s->lines >= STACK_LINES && group->rank > NT_RANK_MAIN;

    for (size_t at = 0, next; at < group->stack.depth; at = next) {
        for (next = at + 1; next < group->stack.depth && !tells(s, group, next, terse);)
            next++;
        add_call(s, group->stack.frames[at], next - at - 1);
    }
}

static size_t groups_to_show(const nt_report_style *style, const nt_thread_groups *groups)
{
    size_t shown = GROUP_ROWS;

    if (style->rows)
        return NT_MIN(style->rows, groups->count);
    if (style->verbose)
        return groups->count;
    while (shown < NT_MIN(groups->count, SUSPECT_ROWS) &&
           groups->items[shown].rank <= NT_RANK_SUSPECT)
        shown++;
    return NT_MIN(shown, groups->count);
}

static void add_age(nt_layout *l, const nt_analysis *analysis)
{
    const nt_profile *profile = &analysis->profile;
    char *text = nt_format("Stacks were taken every %s, and last %s before the end.",
                           nt_show_duration(profile->interval).text,
                           nt_show_duration(profile->window.to - analysis->last_seen.time).text);

    nt_layout_remark(l, text);
    free(text);
}

void nt_report_threads(nt_layout *l, const nt_analysis *analysis, const nt_thread_groups *groups)
{
    section s = {l, l->style, analysis};
    size_t shown = groups_to_show(l->style, groups), threads = 0;

    if (!shown)
        return;
    for (size_t i = 0; i < groups->count; i++)
        threads += groups->items[i].count;
    nt_layout_heading(
        l, "Threads at the end", "%zu in %zu place%s at %s%s", threads, groups->count,
        nt_plural(groups->count),
        nt_show_duration(analysis->last_seen.threads[groups->items[0].threads[0]].time).text,
        nt_show_cut(shown, groups->count).text);
    if (analysis->profile.interval)
        add_age(l, analysis);
    if (nt_end_is_missing(analysis))
        nt_layout_remark(l, "They may have moved on in the last moments, which the trace lacks.");
    nt_layout_begin_block(l);
    for (size_t i = 0; i < shown; i++) {
        add_title(&s, &groups->items[i]);
        add_stack(&s, &groups->items[i]);
    }
    if (s.shortened)
        nt_layout_remark(l, "-v shows every thread and whole stacks.");
}
