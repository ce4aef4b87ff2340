/* The section on outgoing HTTP calls and database commands. */
#include <string.h>

#include "ntrace/base/json.h"
#include "ntrace/profile/call_site.h"
#include "sections.h"

enum {
    CALL_ROWS = 6,
    LONG_LIST = 30,   /* bytes of a statement's columns */
    LONG_SHAPE = 200, /* characters */
    MOST_IN_JSON = 1000
};

static const struct {
    const char *key, *words;
} kinds[NT_CALL_KIND_COUNT] = {
    [NT_CALL_DATABASE] = {"database", "to databases"},
    [NT_CALL_HTTP] = {"http", "by HTTP"},
    [NT_CALL_ACTIVITY] = {"activity", "from activity sources"},
};

char *nt_brief_shape(const char *shape)
{
    const char *columns = nt_skip_prefix(shape, "SELECT "), *from = strstr(shape, " FROM ");
    bool is_long = columns && from && from - columns > LONG_LIST;
    nt_buf text = {0};

    nt_buf_puts(&text, is_long ? "SELECT ..." : "");
    nt_add_clipped(&text, is_long ? from : shape, LONG_SHAPE, "...");
    return nt_buf_detach(&text);
}

static void add_part(nt_buf *text, uint64_t count, const char *words)
{
    if (count)
        nt_buf_printf(text, "; %s %s", nt_show_count(count).text, words);
}

/* "at Orders.cs:13 in Orders.Total, under GET /total; 2 failed" */
static void add_origin(nt_buf *text, const nt_frames *frames, const nt_call_group *group)
{
    const nt_call_sums *sums = &group->sums;
    char *place = group->place == NT_NO_FRAME
                      ? NULL
                      : nt_describe_call_site(frames, (nt_call_site){group->place, NT_NO_FRAME});

    nt_buf_printf(text, "from %s", place ? place : "no known line");
    free(place);
    if (group->route || group->test)
        nt_buf_printf(text, ", under %s", group->route ? group->route : group->test);
    if (group->requests > 1 && sums->count > group->requests)
        nt_buf_printf(text, ", %.4g a request", (double)sums->count / (double)group->requests);
    if (sums->count > sums->untimed + 1)
        nt_buf_printf(text, "; the longest took %s", nt_show_duration(sums->longest).text);
    add_part(text, sums->failed, "failed");
    add_part(text, sums->unfinished, "unfinished");
    add_part(text, sums->untimed, "could not be timed");
}

char *nt_describe_calls(const nt_frames *frames, const nt_call_group *group)
{
    char *shape = nt_brief_shape(group->shape);
    nt_buf text = {0};

    nt_buf_printf(&text, "%s in %s × %s, ", nt_show_duration(group->sums.total).text,
                  nt_show_count(group->sums.count).text, shape);
    add_origin(&text, frames, group);
    free(shape);
    return nt_buf_detach(&text);
}

void nt_report_calls(nt_text_report *r)
{
    const nt_call_groups *groups = &r->analysis->calls.groups;
    size_t shown = nt_text_limit(r, groups->count, CALL_ROWS);
    uint64_t counts[NT_CALL_KIND_COUNT] = {0};
    nt_buf all = {0};

    if (!groups->count && nt_was_recording(r->analysis, "calls"))
        nt_layout_heading(&r->layout, "Calls", "%s", "none recorded");
    if (!groups->count)
        return;
    for (size_t i = 0; i < groups->count; i++)
        counts[groups->items[i].kind] += groups->items[i].sums.count;
    for (size_t i = 0; i < NT_COUNT(counts); i++)
        if (counts[i])
            nt_buf_printf(&all, "%s %s, ", nt_show_count(counts[i]).text, kinds[i].words);
    nt_layout_heading(&r->layout, "Calls", "%sthe most time first%s", nt_buf_text(&all),
                      nt_show_cut(shown, groups->count).text);
    nt_buf_free(&all);
    for (const nt_call_group *group = groups->items; group < groups->items + shown; group++) {
        char *brief = nt_brief_shape(group->shape);
        nt_buf origin = {0};

        nt_layout_prose(
            &r->layout, NT_BOLD, "  %s in %s × %s", nt_show_duration(group->sums.total).text,
            nt_show_count(group->sums.count).text, r->layout.style->verbose ? group->shape : brief);
        add_origin(&origin, &r->profile->frames, group);
        nt_layout_remark(&r->layout, origin.data);
        nt_buf_free(&origin);
        free(brief);
    }
}

cJSON *nt_calls_json(const nt_frames *frames, const nt_call_groups *groups)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < NT_MIN(groups->count, MOST_IN_JSON); i++) {
        const nt_call_group *group = &groups->items[i];
        cJSON *row = nt_json_add_object(array);
        nt_buf origin = {0};

        nt_json_set_text(row, "shape", group->shape);
        nt_json_set_text(row, "kind", kinds[group->kind].key);
        nt_json_set_text(row, "route", group->route);
        nt_json_set_text(row, "test", group->test);
        nt_json_set_count(row, "count", group->sums.count);
        nt_json_set_count(row, "failed", group->sums.failed);
        nt_json_set_count(row, "unfinished", group->sums.unfinished);
        nt_json_set_count(row, "untimed", group->sums.untimed);
        nt_json_set_seconds(row, "total_s", group->sums.total);
        nt_json_set_seconds(row, "longest_s", group->sums.longest);
        nt_json_set_text(row, "method",
                         group->place == NT_NO_FRAME ? NULL
                                                     : nt_function_of(frames, group->place)->name);
        nt_json_set(row, "source", nt_source_json(frames, group->place));
        nt_json_set_count(row, "inferred", group->inferred);
        add_origin(&origin, frames, group);
        nt_json_adopt_text(row, "text", nt_buf_detach(&origin));
    }
    return array;
}
