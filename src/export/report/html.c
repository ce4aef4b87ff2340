/* The page in ../page/, with the data of a trace, a job or a comparison in it. */
#include "ntrace/export/job_report.h"

#include <string.h>

#include "ntrace/base/json.h"
#include "ntrace/os/parallel.h"

#include "diagnoses.h"
#include "page_data.h"

/* From cmake/embed.cmake, with a closing NUL. */
extern const unsigned char nt_page[];

#define DATA_PLACE "\"DATA\""

/* These keep a job's page to some megabytes. */
enum {
    MOST_OTHERS = 24,
    OTHERS_DIVISOR = 10
};

/* In JSON a "<" can only be within a string, and without one nothing can end a script element. */
static void write_within_script(nt_sink *sink, const char *json)
{
    while (*json) {
        size_t plain = strcspn(json, "<");

        nt_sink_write(sink, json, plain);
        json += plain;
        if (*json) {
            nt_buf_puts(&sink->buf, "\\u003c");
            json++;
        }
    }
}

static void write_page(nt_sink *sink, const char *members)
{
    const char *page = (const char *)nt_page, *place = strstr(page, DATA_PLACE);

    nt_sink_write(sink, page, (size_t)(place - page));
    nt_buf_putc(&sink->buf, '{');
    write_within_script(sink, members);
    nt_buf_putc(&sink->buf, '}');
    nt_buf_puts(&sink->buf, place + strlen(DATA_PLACE));
}

/* Takes ownership of `json`. */
static void add_member(nt_buf *out, const char *key, cJSON *json)
{
    char *text = cJSON_PrintUnformatted(json);

    nt_buf_printf(out, ",\n\"%s\":", key);
    nt_buf_add_printable_json(out, text);
    cJSON_free(text);
    cJSON_Delete(json);
}

/* "hung for 2m", "crashed" and the like, or NULL. */
static const char *trouble_of(const nt_job_member *member, const nt_diagnoses *diagnoses)
{
    for (size_t i = 0; i < diagnoses->count; i++) {
        const nt_diagnosis *diagnosis = &diagnoses->items[i];

        if (diagnosis->pid == member->facts.pid && diagnosis->analysis == nt_last_trace(member))
            return diagnosis->outcome;
    }
    /* Where no diagnosis names a culprit, it may be any of these. */
    return member->facts.flags & NT_PROCESS_WAS_IN_HANG && !diagnoses->count ? "in a hung job"
                                                                             : NULL;
}

/* Adds the processes as `report --json` has them, with what only the page shows. */
static void add_job(nt_buf *out, const nt_traced_job *job, const nt_job_member *chosen,
                    const nt_diagnoses *diagnoses)
{
    const nt_job_member *member = job->members;
    cJSON *json = cJSON_CreateObject();

    nt_add_job_json(json, job, chosen);
    for (cJSON *row = cJSON_GetObjectItem(json, "processes")->child; row; row = row->next) {
        cJSON_AddBoolToObject(row, "sdk", (member->facts.flags & NT_PROCESS_IS_SDK) != 0);
        nt_json_set_text(row, "trouble", trouble_of(member++, diagnoses));
    }
    add_member(out, "job", json);
    add_member(out, "diagnoses", nt_diagnoses_json(diagnoses));
}

int nt_report_html(const nt_query *query, nt_sink *sink, nt_analysis *analysis, nt_error *error)
{
    nt_buf data = {0};
    int result = nt_page_data(&data, query, 1, analysis, error);

    if (!result) {
        nt_traced_job alone = nt_job_of_trace(analysis);
        nt_diagnoses diagnoses = nt_diagnose(&alone);
        const nt_job_member *own = alone.members;

        while (!own->trace_count)
            own++;
        add_job(&data, &alone, own, &diagnoses);
        nt_diagnoses_free(&diagnoses);
        nt_traced_job_free(&alone);
        write_page(sink, data.data);
    }
    nt_buf_free(&data);
    return result;
}

int nt_diff_html(nt_diff *diff, nt_diff_input input, nt_sink *sink, nt_error *error)
{
    nt_buf data = {0};
    int result = nt_diff_page_data(&data, diff, input, error);

    if (!result) {
        add_member(&data, "diff", nt_diff_json(diff));
        write_page(sink, data.data);
    }
    nt_buf_free(&data);
    return result;
}

/* A process that the page can switch to. */
typedef struct {
    const nt_job_member *member;
    nt_query query;
    nt_buf data; /* empty if its trace can no longer be read */
} other;

static void read_other(void *others, size_t index)
{
    other *o = (other *)others + index;
    nt_analysis analysis;
    nt_error error;

    nt_page_data(&o->data, &o->query, OTHERS_DIVISOR, &analysis, &error);
    nt_analysis_free(&analysis);
}

static int by_cpu(const void *a, const void *b)
{
    const nt_job_member *first = ((const other *)a)->member, *second = ((const other *)b)->member;
    int order = NT_COMPARE(second->facts.cpu, first->facts.cpu);

    return order ? order : NT_COMPARE(first, second);
}

/* A window belongs to the chosen process's clock, so the others are shown whole. */
static void add_others(nt_buf *out, const nt_job_report *report, const nt_query *query)
{
    const nt_traced_job *job = &report->job;
    other *others = nt_alloc(job->member_count, sizeof(*others));
    const char *comma = "";
    size_t count = 0;

    for (const nt_job_member *m = job->members; m && m < job->members + job->member_count; m++)
        if (m->trace_count && m != report->chosen && report->is_wanted[m - job->members])
            others[count++] =
                (other){m, nt_query_again((nt_query){.managed_only = query->managed_only},
                                          nt_last_trace(m))};
    NT_SORT(others, count, by_cpu);
    count = NT_MIN(count, MOST_OTHERS);
    nt_in_parallel(count, read_other, others);
    nt_buf_puts(out, ",\n\"others\":{");
    for (other *o = others; o && o < others + count; o++) {
        if (o->data.length) {
            nt_buf_printf(out, "%s\"%zu\":{%s}", comma, (size_t)(o->member - job->members),
                          o->data.data);
            comma = ",\n";
        }
        nt_buf_free(&o->data);
    }
    nt_buf_putc(out, '}');
    free(others);
}

int nt_job_report_html(const nt_job_report *report, const nt_query *query, nt_sink *sink,
                       nt_analysis *analysis, nt_error *error)
{
    nt_buf data = {0};
    int result = nt_page_data(&data, query, 1, analysis, error);

    if (!result) {
        add_job(&data, &report->job, report->chosen, &report->diagnoses);
        add_others(&data, report, query);
        write_page(sink, data.data);
    }
    nt_buf_free(&data);
    return result;
}
