/* The tests of a process, as a report shows them. */
#include "sections.h"

#include <stdio.h>

#include "../diagnoses/inquiry.h"
#include "ntrace/base/json.h"

enum {
    RUNNING_ROWS = 8,
    SLOWEST_ROWS = 3
};

/* The application's innermost call under a running test, or NT_NO_FRAME. */
static uint32_t frame_of(const nt_frames *frames, const nt_test *test)
{
    if (test->thread)
        return test->thread->stack.frames[nt_telling_call(frames, test->thread->stack)];
    return test->await ? test->await->place->frame : NT_NO_FRAME;
}

static void add_list(nt_text_report *r, const nt_test_list *list, size_t shown, bool running)
{
    bool is_bound = r->analysis->tests.source == NT_TESTS_BY_STACKS;

    for (const nt_test *test = list->items; test && test < list->items + shown; test++) {
        uint32_t frame = running ? frame_of(&r->profile->frames, test) : NT_NO_FRAME;
        nt_table_row row = {.name = test->name, .aside = "ended", .stands_out = running};

        snprintf(row.figures[0].text, sizeof(row.figures[0].text), "%s%.20s", is_bound ? ">" : "",
                 nt_show_duration(test->duration).text);
        if (frame != NT_NO_FRAME)
            row.aside = nt_strings_format(
                &r->texts, "still %s %s", test->await ? "awaiting" : "running",
                nt_strings_adopt(&r->texts, nt_describe_place(&r->profile->frames, frame)));
        else if (running)
            row.aside = "still running";
        nt_text_add_row(r, row);
    }
}

void nt_report_tests(nt_text_report *r)
{
    const nt_tests *tests = &r->analysis->tests;
    size_t running = nt_text_limit(r, tests->running.count, RUNNING_ROWS);
    size_t slowest = nt_text_limit(r, tests->slowest.count, SLOWEST_ROWS);

    if (!tests->source)
        return;
    nt_layout_heading(&r->layout, "Tests", "%s begun, %s running at the end%s%s",
                      nt_show_count(tests->begun).text, nt_show_count(tests->running.count).text,
                      nt_show_cut(running, tests->running.count).text,
                      slowest ? "; the slowest of the rest" : "");
    add_list(r, &tests->running, running, true);
    add_list(r, &tests->slowest, slowest, false);
    nt_text_end_table(r, 1, (const char *[]){"Time", "Test", "State"});
    if (tests->source == NT_TESTS_BY_STACKS)
        nt_layout_remark(&r->layout, "Times are lower bounds, from samples and awaits, and the "
                                     "cases of one method count as one test.");
}

static cJSON *list_json(const nt_frames *frames, const nt_test_list *list, bool running)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < list->count; i++) {
        const nt_test *test = &list->items[i];
        cJSON *row = nt_json_add_object(array);

        nt_json_set_text(row, "name", test->name);
        nt_json_set_seconds(row, "start_s", test->start);
        nt_json_set_seconds(row, "duration_s", test->duration);
        if (running)
            nt_json_set(row, "source", nt_source_json(frames, frame_of(frames, test)));
    }
    return array;
}

/* Of a trace without their history, only the tests that an inspection found running are known. */
static cJSON *inspected_json(const nt_analysis *analysis)
{
    cJSON *json = cJSON_CreateObject(), *running = cJSON_CreateArray();
    nt_look_back look;

    nt_look_at_end(&look, analysis);
    for (uint32_t n = 0; n < look.inspection.count; n++) {
        const nt_node *node = &look.inspection.nodes[n];
        nt_cause cause;
        cJSON *row;

        if (node->kind != NT_NODE_TEST || cJSON_GetArraySize(running) == NT_SLOWEST_TESTS)
            continue;
        cause = nt_cause_of(&look.inspection, &look.findings, n);
        row = nt_json_add_object(running);
        nt_json_set_text(row, "name", node->label);
        nt_json_set_seconds(row, "start_s", look.time - NT_MIN(node->steady, look.time));
        nt_json_set_seconds(row, "duration_s", node->steady);
        nt_json_set(
            row, "source",
            nt_source_json(
                &look.inspection.frames,
                nt_users_frame(&look.inspection, &look.inspection.nodes[cause.path[cause.place]])));
        nt_cause_free(&cause);
    }
    nt_look_back_free(&look);
    cJSON_AddBoolToObject(json, "exact", false);
    nt_json_set_count(json, "begun", (uint64_t)cJSON_GetArraySize(running));
    nt_json_set(json, "running", running);
    cJSON_AddArrayToObject(json, "slowest");
    if (running->child)
        return json;
    cJSON_Delete(json);
    return cJSON_CreateNull();
}

cJSON *nt_tests_json(const nt_analysis *analysis)
{
    const nt_tests *tests = &analysis->tests;
    cJSON *json;

    if (!tests->source)
        return analysis->inspection_count ? inspected_json(analysis) : cJSON_CreateNull();
    json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "exact", tests->source == NT_TESTS_BY_EVENTS);
    nt_json_set_count(json, "begun", tests->begun);
    nt_json_set(json, "running", list_json(&analysis->profile.frames, &tests->running, true));
    nt_json_set(json, "slowest", list_json(&analysis->profile.frames, &tests->slowest, false));
    return json;
}
