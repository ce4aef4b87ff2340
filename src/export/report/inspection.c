/* The last stored inspection in a report. */
#include "ntrace/export/inspection.h"

#include <string.h>

#include "ntrace/base/json.h"
#include "sections.h"

enum {
    USUAL_ROWS = 8
};

typedef struct {
    nt_inspection inspection;
    nt_findings findings;
    nt_inspection_view view;
    uint64_t time;
} stored;

bool nt_is_of_slow_request(const nt_analysis *analysis)
{
    return analysis->trigger.condition && !strcmp(analysis->trigger.condition, "request");
}

/* The last; but a slow request may have ended by then, so for that the last before it fired. */
static const nt_stored_inspection *choose(const nt_analysis *analysis)
{
    const nt_stored_inspection *all = analysis->inspections;
    size_t count = analysis->inspection_count;

    for (size_t i = count; nt_is_of_slow_request(analysis) && i--;)
        if (all[i].time > analysis->trigger.from && all[i].time <= analysis->trigger.fired)
            return &all[i];
    return count ? &all[count - 1] : NULL;
}

/* False, with nothing to free, if the trace has none that can be read. */
static bool load(stored *s, const nt_analysis *analysis)
{
    const nt_stored_inspection *last = choose(analysis);

    *s = (stored){.view = {&s->inspection, &s->findings}};
    if (!last || !nt_inspection_parse(last->json, strlen(last->json), &s->inspection))
        return false;
    s->time = last->time;
    s->findings = nt_findings_of(&s->inspection);
    return true;
}

static void unload(stored *s)
{
    nt_findings_free(&s->findings);
    nt_inspection_free(&s->inspection);
}

void nt_report_inspection(nt_text_report *r)
{
    const nt_report_style *style = r->layout.style;
    nt_strings lines = {0};
    stored s;

    if (!load(&s, r->analysis))
        return;
    s.view.verbose = style->verbose;
    s.view.rows = style->rows || style->verbose ? style->rows : USUAL_ROWS;
    nt_describe_inspection(&s.view, &lines);
    nt_layout_heading(&r->layout, "Who waited for whom", "read from memory at %s",
                      nt_show_duration(s.time).text);
    nt_layout_begin_block(&r->layout);
    /* A chain ends with its cause, so it is wrapped and not clipped. */
    for (size_t i = 1; i < lines.count; i++) {
        if (*lines.items[i] && style->markdown)
            nt_layout_block_line(&r->layout, 0, NT_PLAIN, lines.items[i], NULL);
        else if (*lines.items[i])
            nt_layout_prose(&r->layout, NT_PLAIN, "  %s", lines.items[i]);
    }
    nt_strings_free(&lines);
    unload(&s);
}

cJSON *nt_stored_inspection_json(const nt_analysis *analysis, bool with_graph)
{
    nt_strings lines = {0};
    nt_buf graph = {0};
    cJSON *json;
    stored s;

    if (!load(&s, analysis))
        return cJSON_CreateNull();
    json = cJSON_CreateObject();
    nt_describe_inspection(&s.view, &lines);
    nt_json_set_seconds(json, "time_s", s.time);
    nt_json_set_strings(json, "text", &lines);
    if (with_graph) {
        nt_inspection_json(&graph, &s.inspection, &s.findings);
        cJSON_AddRawToObject(json, "process", graph.data);
    }
    nt_buf_free(&graph);
    nt_strings_free(&lines);
    unload(&s);
    return json;
}
