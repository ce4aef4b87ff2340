/* A comparison as JSON. docs/diff.md lists the keys. */
#include "ntrace/export/diff.h"

#include <math.h>

#include "ntrace/base/json.h"

#include "diagnoses.h"

static cJSON *change_json(const nt_change *change)
{
    cJSON *json = cJSON_CreateObject();

    if (change->name)
        nt_json_set_text(json, "name", change->name);
    nt_json_set_count(json, "before", change->weights[NT_BEFORE]);
    nt_json_set_count(json, "after", change->weights[NT_AFTER]);
    cJSON_AddNumberToObject(json, "change", nt_growth(change));
    cJSON_AddNumberToObject(json, "noise", ceil(change->noise));
    nt_json_set_text(json, "verdict", nt_trend_name(change->trend));
    return json;
}

/* `frames` is NULL unless they are methods. */
static cJSON *list_json(const nt_changes *list, const nt_frames *frames)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < list->count; i++) {
        const nt_change *change = &list->items[i];
        cJSON *json = change_json(change);

        if (frames) {
            nt_json_set_text(json, "name", frames->functions[change->function].name);
            cJSON_AddBoolToObject(json, "application", change->is_application);
        }
        cJSON_AddItemToArray(array, json);
    }
    return array;
}

static cJSON *side_json(const nt_diff *diff, nt_side side)
{
    cJSON *json = cJSON_CreateObject();

    nt_json_set_text(json, "path", diff->paths[side]);
    nt_json_set_count(json, "traces", diff->comparison.runs[side].trace_count);
    return json;
}

static cJSON *culprit_json(const nt_comparison *c)
{
    cJSON *json;

    if (!c->method && !c->test)
        return cJSON_CreateNull();
    json = cJSON_CreateObject();
    nt_json_set_text(json, "method",
                     c->method ? c->profile.frames.functions[c->method->function].name : NULL);
    nt_json_set(json, "source", nt_source_json(&c->profile.frames, c->site.place));
    nt_json_set_text(json, "callee",
                     c->site.callee == NT_NO_FRAME
                         ? NULL
                         : nt_function_of(&c->profile.frames, c->site.callee)->name);
    nt_json_set_text(json, "test", c->test ? c->test->name : NULL);
    return json;
}

cJSON *nt_diff_json(const nt_diff *diff)
{
    const nt_comparison *c = &diff->comparison;
    nt_strings conclusions = nt_diff_conclusions(diff);
    cJSON *json = cJSON_CreateObject();

    nt_json_set_count(json, "schema", 1);
    nt_json_set_text(json, "metric", nt_metrics[c->metric].name);
    nt_json_set_text(json, "unit", nt_unit_name(nt_metrics[c->metric].unit));
    nt_json_set(json, "before", side_json(diff, NT_BEFORE));
    nt_json_set(json, "after", side_json(diff, NT_AFTER));
    nt_json_set(json, "culprit", culprit_json(c));
    nt_json_set_strings(json, "conclusions", &conclusions);
    nt_json_set_strings(json, "notes", &diff->notes);
    nt_json_set(json, "total", change_json(&c->total));
    cJSON_AddNumberToObject(json, "drift", round(1000 * c->drift) / 1000);
    nt_json_set(json, "methods", list_json(&c->methods, &c->profile.frames));
    nt_json_set(json, "tests", list_json(&c->tests, NULL));
    nt_json_set(json, "test_durations", list_json(&c->test_times, NULL));
    nt_strings_free(&conclusions);
    return json;
}
