/* Every way to read a trace. With a tiny budget it takes two passes, which must change nothing. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/export/convert.h"
#include "ntrace/export/events.h"
#include "ntrace/export/report.h"
#include "ntrace/export/verdict.h"

/* NULL if the trace is refused. */
static char *summarise(const nt_query *query)
{
    nt_report report;
    nt_buf text = {0};
    nt_error error;
    char *printed = NULL;

    if (!nt_report_read(&report, query, NT_REPORT_JSON, &error)) {
        cJSON *json = nt_report_json(&report, NULL);

        printed = cJSON_PrintUnformatted(json);
        cJSON_Delete(json);
        nt_report_text(&text, &report, NULL, &(nt_report_style){.markdown = true});
        nt_report_text(&text, &report, NULL, &(nt_report_style){.width = 40});
        if (report.analysis.profile.totals.all[report.metric])
            nt_report_top(&text, &report, 5, true, true);
        REQUIRE(!strchr(text.data, '\033'));
    }
    nt_buf_free(&text);
    nt_report_free(&report);
    return printed;
}

static void report_as_job(const char *trace)
{
    nt_strings paths = {0};
    nt_job_report report;
    nt_buf text = {0};
    nt_error error;

    nt_strings_add(&paths, trace);
    if (!nt_job_report_read(&report, &paths, NULL, NULL, &error)) {
        nt_query query = nt_query_again((nt_query){0}, nt_last_trace(report.chosen));
        nt_report chosen;

        REQUIRE(nt_report_read(&chosen, &query, NT_REPORT_JSON, &error) == 0);
        cJSON_Delete(nt_report_json(&chosen, &report));
        nt_report_text(&text, &chosen, &report, &(nt_report_style){.width = 40});
        REQUIRE(!strchr(text.data, '\033'));
        nt_report_free(&chosen);
    }
    nt_job_report_free(&report);
    nt_buf_free(&text);
    nt_strings_free(&paths);
}

static void give_verdict(const char *trace)
{
    nt_strings paths = {0};
    nt_verdict verdict;
    size_t lines = 0;

    nt_strings_add(&paths, trace);
    verdict = nt_verdict_read(&paths, NULL, "/src");
    for (const char *line = verdict.text; *line; line = strchr(line, '\n') + 1, lines++)
        REQUIRE(strncmp(line + strspn(line, " "), "::", 2) != 0);
    REQUIRE(lines <= 40 && !strchr(verdict.text, '\033') && !strstr(verdict.text, "##"));
    for (const char *line = verdict.annotations; *line; line = strchr(line, '\n') + 1)
        REQUIRE(strncmp(line, "::error ", 8) == 0);
    nt_verdict_free(&verdict);
    nt_strings_free(&paths);
}

/* A sink that is never committed writes nothing while its output is small. */
static void export_each(const nt_query *query, const char *output)
{
    const nt_exporter *exporters[] = {&nt_speedscope_exporter, &nt_chromium_exporter,
                                      &nt_folded_exporter, &nt_pprof_exporter, NULL};
    nt_event_filter filter = {&(nt_strings){0}, &(nt_strings){0}, true};
    nt_event_listing listing;
    nt_analysis analysis;
    nt_error error;
    nt_sink sink;

    for (size_t i = 0; i < NT_COUNT(exporters); i++) {
        REQUIRE(nt_sink_open(&sink, output, &error) == 0);
        if (exporters[i])
            nt_export(exporters[i], query, 1, &sink, &analysis, &error);
        else
            nt_report_html(NULL, query, &sink, &analysis, &error);
        nt_analysis_free(&analysis);
        nt_sink_free(&sink);
    }
    REQUIRE(nt_sink_open(&sink, output, &error) == 0);
    nt_list_events(query, &filter, &sink, &listing, &error);
    nt_event_listing_free(&listing);
    nt_sink_free(&sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *trace = fuzz_file("", data, size), *output = fuzz_file(".out", "", 0);
    nt_query roomy = {trace, size % 3 == 1 ? "warm" : NULL, size % 3 == 2 ? "done" : NULL,
                      .metric = (nt_metric)(size / 6 % (NT_METRIC_CPU + 1))};
    nt_query tight = {trace, roomy.from, roomy.to, .budget = 100, .metric = roomy.metric};
    char *once = summarise(&roomy), *twice = summarise(&tight);

    REQUIRE(once && twice ? strcmp(once, twice) == 0 : once == twice);
    export_each(size % 2 ? &roomy : &tight, output);
    cJSON_free(summarise(&(nt_query){trace, .metric = NT_METRIC_HEAP}));
    report_as_job(trace);
    give_verdict(trace);
    cJSON_free(once);
    cJSON_free(twice);
    fuzz_discard(trace);
    fuzz_discard(output);
    return 0;
}
