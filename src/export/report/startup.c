/* The section on start-up. */
#include "ntrace/base/json.h"
#include "sections.h"

enum {
    PLACE_ROWS = 6,
    PACKAGES = 4,
    LEAST_SHARE = 50 /* one part in this many; less is not worth a row */
};

static const struct {
    const char *key, *words;
} kinds[NT_STARTUP_KINDS] = {
    [NT_STARTUP_JIT] = {"jit_s", "in the JIT"},
    [NT_STARTUP_RUNTIME] = {"runtime_s", "in the runtime"},
    [NT_STARTUP_RUNNING] = {"running_s", "running"},
    [NT_STARTUP_WAITING] = {"waiting_s", "waiting"},
};

/* "in Npgsql; mostly waiting" */
static const char *describe(nt_text_report *r, const nt_startup_place *place)
{
    const char *callee =
        nt_text_callee(r, &(nt_place){.label = place->site.callee, .weight = 1, .labelled = 1});

    for (int kind = 0; kind < NT_STARTUP_KINDS; kind++)
        if (2 * place->kinds[kind] > place->time && kind != NT_STARTUP_RUNNING)
            return nt_strings_format(&r->texts, "%s%smostly %s", callee ? callee : "",
                                     callee ? "; " : "", kinds[kind].words);
    return callee;
}

static void add_remark(nt_text_report *r, nt_buf *text)
{
    if (text->length)
        nt_layout_remark(&r->layout, text->data);
    nt_buf_resize(text, 0);
}

static void add_totals(nt_text_report *r, const nt_startup *startup)
{
    uint64_t least = startup->ready.time / LEAST_SHARE + 1;
    const nt_event_sum *packages = startup->packages.items;
    nt_buf text = {0};

    for (int kind = 0; kind < NT_STARTUP_KINDS; kind++)
        if (startup->kinds[kind] >= least)
            nt_buf_printf(&text, "%s%s %s%s", text.length ? ", " : "By kind: ",
                          nt_show_duration(startup->kinds[kind]).text, kinds[kind].words,
                          kind == NT_STARTUP_RUNTIME ? " (loading, GC)" : "");
    if (startup->static_constructors >= least)
        nt_buf_printf(&text, "; of all that, %s in static constructors",
                      nt_show_duration(startup->static_constructors).text);
    add_remark(r, &text);
    for (size_t i = 0; i < nt_text_limit(r, startup->packages.count, PACKAGES); i++)
        if (packages[i].amount >= least)
            nt_buf_printf(&text, "%s%s %s",
                          i ? ", " : "By package: ", nt_show_duration(packages[i].amount).text,
                          packages[i].name);
    add_remark(r, &text);
    if (startup->lacks_awaits)
        nt_layout_remark(&r->layout, "To see which await it waited in, record with --stop-on ready "
                                     "or --with awaits.");
    nt_buf_free(&text);
}

void nt_report_startup(nt_text_report *r, const nt_startup *startup)
{
    size_t worthy = 0, shown;

    if (!nt_startup_is_news(startup, &r->profile->frames))
        return;
    while (worthy < startup->count &&
           (r->layout.style->rows ||
            startup->places[worthy].time >= startup->ready.time / LEAST_SHARE))
        worthy++;
    shown = nt_text_limit(r, worthy, PLACE_ROWS);
    nt_layout_heading(&r->layout, "Start-up", "%s%s until %s%s",
                      startup->began_earlier ? "the last " : "",
                      nt_show_duration(startup->ready.time).text,
                      startup->ready.is_marked ? "the mark `ready`" : "the server was ready",
                      nt_show_cut(shown, worthy).text);
    for (const nt_startup_place *place = startup->places; place < startup->places + shown;
         place++) {
        bool is_known = place->site.place != NT_NO_FRAME;

        nt_text_add_row(
            r,
            (nt_table_row){{nt_show_duration(place->time)},
                           is_known ? nt_text_place(r, place->site.place) : "[outside your code]",
                           is_known ? describe(r, place) : "such as before Main",
                           is_known && nt_is_application(&r->profile->frames, place->site.place)});
    }
    nt_text_end_table(r, 1, (const char *[]){"Time", "Place", "Callee"});
    add_totals(r, startup);
}

static void add_kinds(cJSON *json, const uint64_t *times)
{
    for (int kind = 0; kind < NT_STARTUP_KINDS; kind++)
        nt_json_set_seconds(json, kinds[kind].key, times[kind]);
}

static const char *name_of(const nt_frames *frames, uint32_t frame)
{
    return frame == NT_NO_FRAME ? NULL : nt_function_of(frames, frame)->name;
}

cJSON *nt_startup_json(const nt_startup *startup, const nt_frames *frames)
{
    cJSON *json, *list;

    if (!startup->count)
        return cJSON_CreateNull();
    json = cJSON_CreateObject();
    nt_json_set_seconds(json, "ready_s", startup->ready.time);
    add_kinds(json, startup->kinds);
    nt_json_set_seconds(json, "static_constructors_s", startup->static_constructors);
    list = cJSON_AddArrayToObject(json, "packages");
    for (size_t i = 0; i < startup->packages.count; i++) {
        cJSON *row = nt_json_add_object(list);

        nt_json_set_text(row, "name", startup->packages.items[i].name);
        nt_json_set_seconds(row, "time_s", startup->packages.items[i].amount);
    }
    list = cJSON_AddArrayToObject(json, "places");
    for (const nt_startup_place *p = startup->places; p < startup->places + startup->count; p++) {
        cJSON *row = nt_json_add_object(list);

        nt_json_set_text(row, "method", name_of(frames, p->site.place));
        nt_json_set(row, "source", nt_source_json(frames, p->site.place));
        nt_json_set_text(row, "callee", name_of(frames, p->site.callee));
        nt_json_set_seconds(row, "time_s", p->time);
        add_kinds(row, p->kinds);
    }
    return json;
}
