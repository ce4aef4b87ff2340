/* The sections on an ASP.NET Core service's requests. */
#include "sections.h"

#include "ntrace/base/json.h"

enum {
    ROUTE_ROWS = 5,
    SLOWEST_ROWS = 3,
    CALLS_OF_ONE = 5 /* in JSON */
};

static const struct {
    const char *key, *words;
} spendings[NT_SPENT_COUNT] = {
    [NT_SPENT_CPU] = {"cpu", "on the CPU"},
    [NT_SPENT_BLOCKED] = {"blocked", "off the CPU"},
    [NT_SPENT_AWAITS] = {"awaits", "awaiting"},
    [NT_SPENT_LOCKS] = {"locks", "waiting for a lock"},
    [NT_SPENT_GC] = {"gc", "paused by the GC"},
    [NT_SPENT_UNSEEN] = {"unseen", "in waits that send no event"},
};

static void add_spending(nt_buf *text, const nt_analysis *analysis, const nt_slow_request *request,
                         nt_spending kind)
{
    bool is_unsplit = kind == NT_SPENT_BLOCKED && !analysis->reading.tally.cpu_samples;

    nt_buf_printf(text, "%s %s", nt_show_duration(request->spent[kind]).text,
                  is_unsplit ? "on its thread" : spendings[kind].words);
}

static void add_site(nt_buf *text, const char *lead, const nt_frames *frames, nt_call_site site)
{
    char *place = site.place == NT_NO_FRAME ? NULL : nt_describe_call_site(frames, site);

    if (place)
        nt_buf_printf(text, "%s%s", lead, place);
    free(place);
}

static void add_spendings(nt_buf *text, const nt_analysis *analysis, const nt_slow_request *request)
{
    const nt_frames *frames = &analysis->profile.frames;

    add_spending(text, analysis, request, request->mostly);
    add_site(text, " in ", frames, request->site);
    add_site(text, ", held by ", frames, request->holder);
    for (nt_spending kind = 0; kind < NT_SPENT_COUNT; kind++) {
        if (kind != request->mostly && request->spent[kind] > request->duration / 100) {
            nt_buf_puts(text, "; ");
            add_spending(text, analysis, request, kind);
        }
    }
}

/* "600ms blocked in Orders.Find at Orders.cs:12; 12ms on the CPU". The caller frees it. */
static char *explain(const nt_analysis *analysis, const nt_slow_request *request)
{
    uint64_t rest = request->duration - NT_MIN(request->in_calls, request->duration);
    nt_buf text = {0};

    if (request->queued)
        nt_buf_printf(&text, "It began after %s in the queue. ",
                      nt_show_duration(request->queued).text);
    if (!nt_was_not_recording(analysis, "awaits"))
        add_spendings(&text, analysis, request);
    else
        nt_buf_printf(&text, "%s outside calls%s", nt_show_duration(rest).text,
                      rest > request->in_calls ? ", which --with requests would explain" : "");
    if (request->calls.count && request->calls.items->sums.total > request->duration / 10) {
        char *calls = nt_describe_calls(&analysis->profile.frames, request->calls.items);

        nt_buf_printf(&text, ". %s", calls);
        free(calls);
    }
    return nt_buf_detach(&text);
}

static void add_slowest(nt_text_report *r)
{
    const nt_requests *requests = &r->analysis->requests;
    size_t shown = nt_text_limit(r, requests->slowest_count, SLOWEST_ROWS);

    nt_layout_heading(&r->layout, "Slowest requests", "and where their time went%s",
                      nt_show_cut(shown, requests->slowest_count).text);
    for (const nt_slow_request *request = requests->slowest; request < requests->slowest + shown;
         request++) {
        nt_layout_prose(&r->layout, NT_BOLD, "  %s%s %s, from %.3fs",
                        nt_show_duration(request->duration).text,
                        request->is_unfinished ? " and unfinished:" : "", request->name,
                        (double)request->start / 1e9);
        nt_layout_remark(&r->layout, nt_strings_adopt(&r->texts, explain(r->analysis, request)));
    }
}

/* The caller frees it. */
static char *describe_starvation(const nt_analysis *analysis)
{
    const nt_starvation *spell = &analysis->starvation;
    nt_buf text = {0};

    nt_buf_printf(&text, "From %.3fs to %.3fs work waited for the pool, which grew %s times.",
                  (double)spell->from / 1e9, (double)spell->to / 1e9,
                  nt_show_count(spell->added).text);
    add_site(&text, " Most of its threads were blocked in ", &analysis->profile.frames,
             spell->site);
    nt_buf_puts(&text, spell->site.place == NT_NO_FRAME ? "" : ".");
    if (nt_has_requests(&analysis->requests))
        nt_buf_puts(&text, " Any request may then have taken longer for its client than is shown.");
    return nt_buf_detach(&text);
}

void nt_report_starvation(nt_text_report *r)
{
    if (!r->analysis->starvation.added)
        return;
    nt_layout_heading(&r->layout, "Starved thread pool", "%s", "the worst spell");
    nt_layout_prose(&r->layout, NT_PLAIN, "  %s",
                    nt_strings_adopt(&r->texts, describe_starvation(r->analysis)));
}

void nt_report_requests(nt_text_report *r)
{
    const nt_requests *requests = &r->analysis->requests;
    size_t shown = nt_text_limit(r, requests->route_count, ROUTE_ROWS);
    nt_buf streams = {0};

    if (!nt_has_requests(requests))
        return;
    if (requests->slowest_count)
        add_slowest(r);
    if (requests->streams)
        nt_buf_printf(&streams, ", apart from %s stream%s", nt_show_count(requests->streams).text,
                      requests->streams == 1 ? "" : "s");
    nt_layout_heading(&r->layout, "Requests", "%s answered and %s unfinished%s, by route%s",
                      nt_show_count(requests->finished).text,
                      nt_show_count(requests->unfinished).text, nt_buf_text(&streams),
                      nt_show_cut(shown, requests->route_count).text);
    nt_buf_free(&streams);
    for (const nt_route *route = requests->routes; route < requests->routes + shown; route++)
        nt_text_add_row(
            r, (nt_table_row){{nt_show_count(route->count), nt_show_duration(route->median),
                               nt_show_duration(route->p99), nt_show_duration(route->longest)},
                              route->name,
                              route->longest_queued
                                  ? nt_strings_format(&r->texts, "up to %s more in the queue",
                                                      nt_show_duration(route->longest_queued).text)
                                  : NULL});
    nt_text_end_table(r, 4,
                      (const char *[]){"Count", "Median", "99%", "Longest", "Route", "Queue"});
    if (shown)
        nt_layout_remark(&r->layout, "These times leave out any wait in the queue for a first "
                                     "thread, which ntrace sees for only some requests.");
}

static void add_route_json(cJSON *row, const nt_route *route)
{
    nt_json_set_text(row, "route", route->name);
    nt_json_set_count(row, "count", route->count);
    nt_json_set_seconds(row, "total_s", route->total);
    nt_json_set_seconds(row, "median_s", route->median);
    nt_json_set_seconds(row, "p99_s", route->p99);
    nt_json_set_seconds(row, "longest_s", route->longest);
    nt_json_set_seconds(row, "longest_queued_s", route->longest_queued);
}

static const char *method_of(const nt_frames *frames, nt_call_site site)
{
    return site.place == NT_NO_FRAME ? NULL : nt_function_of(frames, site.place)->name;
}

cJSON *nt_starvation_json(const nt_analysis *analysis)
{
    const nt_frames *frames = &analysis->profile.frames;
    const nt_starvation *spell = &analysis->starvation;
    cJSON *json;

    if (!spell->added)
        return cJSON_CreateNull();
    json = cJSON_CreateObject();
    nt_json_set_seconds(json, "from_s", spell->from);
    nt_json_set_seconds(json, "to_s", spell->to);
    nt_json_set_count(json, "additions", spell->added);
    nt_json_set_text(json, "method", method_of(frames, spell->site));
    nt_json_set(json, "source", nt_source_json(frames, spell->site.place));
    nt_json_adopt_text(json, "text", describe_starvation(analysis));
    return json;
}

static void add_request_json(cJSON *row, const nt_analysis *analysis,
                             const nt_slow_request *request)
{
    const nt_frames *frames = &analysis->profile.frames;

    cJSON *spent;

    nt_json_set_text(row, "request", request->name);
    nt_json_set_text(row, "route", request->route);
    nt_json_set_seconds(row, "start_s", request->start);
    nt_json_set_seconds(row, "duration_s", request->duration);
    nt_json_set_seconds(row, "queued_s", request->queued);
    cJSON_AddBoolToObject(row, "finished", !request->is_unfinished);
    spent = cJSON_AddObjectToObject(row, "spent_s");
    for (int kind = 0; kind < NT_SPENT_COUNT; kind++)
        nt_json_set_seconds(spent, spendings[kind].key, request->spent[kind]);
    nt_json_set_text(row, "mostly", spendings[request->mostly].key);
    nt_json_set_text(row, "method", method_of(frames, request->site));
    nt_json_set(row, "source", nt_source_json(frames, request->site.place));
    nt_json_set_text(row, "holder", method_of(frames, request->holder));
    nt_json_set_seconds(row, "in_calls_s", request->in_calls);
    nt_json_set(
        row, "calls",
        nt_calls_json(frames, &(nt_call_groups){request->calls.items,
                                                NT_MIN(request->calls.count, CALLS_OF_ONE)}));
    nt_json_adopt_text(row, "text", explain(analysis, request));
}

cJSON *nt_requests_json(const nt_analysis *analysis)
{
    const nt_requests *requests = &analysis->requests;
    cJSON *json, *routes, *slowest;

    if (!nt_has_requests(requests))
        return cJSON_CreateNull();
    json = cJSON_CreateObject();
    nt_json_set_count(json, "finished", requests->finished);
    nt_json_set_count(json, "unfinished", requests->unfinished);
    nt_json_set_count(json, "streams", requests->streams);
    routes = cJSON_AddArrayToObject(json, "routes");
    for (size_t i = 0; i < requests->route_count; i++)
        add_route_json(nt_json_add_object(routes), &requests->routes[i]);
    slowest = cJSON_AddArrayToObject(json, "slowest");
    for (size_t i = 0; i < requests->slowest_count; i++)
        add_request_json(nt_json_add_object(slowest), analysis, &requests->slowest[i]);
    return json;
}
