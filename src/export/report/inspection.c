/* A stored inspection in a report: its section, and its findings at the head of the diagnoses. */
#include "ntrace/export/inspection.h"

#include <string.h>

#include "ntrace/base/json.h"
#include "sections.h"

/* A wait that may have ended since is no diagnosis, unless the trace ends about then. */
#define RECENT (5 * NT_SECOND)

enum {
    USUAL_ROWS = 8,
    MOST_DIAGNOSES = 10, /* of one process */
    ROWS_OF_EVIDENCE = 4
};

typedef struct {
    nt_inspection inspection;
    nt_findings findings;
    nt_inspection_view view;
} stored;

/* False, with nothing to free, if the trace has none that can be read. */
static bool load(stored *s, const nt_analysis *analysis)
{
    const char *json = analysis ? analysis->inspection.json : NULL;

    *s = (stored){.view = {&s->inspection, &s->findings}};
    if (!json || !nt_inspection_parse(json, strlen(json), &s->inspection))
        return false;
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
                      nt_show_duration(r->analysis->inspection.time).text);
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
    nt_json_set_seconds(json, "time_s", analysis->inspection.time);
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

/* Diagnoses. */

typedef struct {
    stored stored;
    const nt_job_member *member;
    const nt_analysis *analysis;
    nt_diagnoses *inferred; /* from the trace's history */
    nt_diagnoses *all;
} merging;

static bool still_holds(const merging *m, const nt_finding *finding)
{
    const nt_analysis *analysis = m->analysis;

    if (analysis->last_moments.exited && m->member->facts.ending)
        return false;
    return finding->kind == NT_FOUND_DEADLOCK || finding->kind == NT_FOUND_ABANDONED_LOCK ||
           m->member->facts.flags & NT_PROCESS_WAS_IN_HANG ||
           analysis->profile.window.to < analysis->inspection.time + RECENT;
}

static bool has_thread(const nt_diagnosis *diagnosis, uint64_t id)
{
    for (size_t i = 0; i < diagnosis->thread_count; i++)
        if (diagnosis->threads[i] == id)
            return true;
    return false;
}

/* Whether an inferred hang is about a thread or an await that the finding holds up. */
static bool is_explained(const merging *m, const nt_diagnosis *inferred, const bool *is_held_up)
{
    const nt_inspection *inspection = &m->stored.inspection;
    const char *method = inferred->frame == NT_NO_FRAME
                             ? NULL
                             : nt_function_of(&m->analysis->profile.frames, inferred->frame)->brief;

    for (size_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        if (!is_held_up[n])
            continue;
        if (node->kind == NT_NODE_THREAD && has_thread(inferred, node->id))
            return true;
        if (node->kind == NT_NODE_AWAIT && method && node->stack.depth &&
            strcmp(nt_function_of(&inspection->frames, node->stack.frames[0])->brief, method) == 0)
            return true;
    }
    return false;
}

/* The place to look at is the user's first in the finding, or failing that behind it. */
static void add_place(nt_diagnosis *diagnosis, const nt_inspection *inspection, const nt_node *node)
{
    const nt_frames *frames = &inspection->frames;

    if (diagnosis->frame != NT_NO_FRAME ||
        nt_origin_of_node(inspection, node) != NT_ORIGIN_APPLICATION)
        return;
    diagnosis->frame = nt_frame_copy(&diagnosis->frames, frames,
                                     node->stack.frames[nt_telling_call(frames, node->stack)]);
}

static nt_diagnosis diagnosis_of(const merging *m, size_t index, const bool *is_held_up)
{
    const nt_inspection *inspection = &m->stored.inspection;
    const nt_finding *finding = &m->stored.findings.items[index];
    const nt_job_process *facts = &m->member->facts;
    nt_inspection_view behind = {inspection, &m->stored.findings, .rows = ROWS_OF_EVIDENCE,
                                 .only = is_held_up};
    nt_strings lines = {0};
    nt_diagnosis diagnosis = {
        .kind = nt_finding_name(finding->kind),
        .title = nt_finding_title(finding->kind),
        .analysis = m->analysis,
        .pid = facts->pid,
        .process = nt_strdup(facts->name),
        .outcome = nt_strdup(facts->flags & NT_PROCESS_WAS_IN_HANG ? "hung" : "was stuck"),
        .frame = NT_NO_FRAME,
    };

    nt_describe_finding(&m->stored.view, index, &lines);
    diagnosis.text = nt_strdup(lines.items[0] + strlen(diagnosis.title) + strlen(": "));
    for (size_t i = 1; i < lines.count; i++)
        nt_strings_add(&diagnosis.evidence, lines.items[i] + strlen("  "));
    nt_describe_chains(&behind, &diagnosis.evidence);
    for (size_t i = 0; i < finding->count; i++) {
        const nt_node *node = &inspection->nodes[finding->nodes[i]];

        add_place(&diagnosis, inspection, node);
        if (node->kind == NT_NODE_THREAD)
            NT_APPEND(diagnosis.threads, diagnosis.thread_count, diagnosis.thread_capacity,
                      node->id);
    }
    for (size_t n = 0; n < inspection->count; n++)
        if (is_held_up[n])
            add_place(&diagnosis, inspection, &inspection->nodes[n]);
    nt_strings_free(&lines);
    return diagnosis;
}

static bool says_the_same(const nt_diagnosis *inferred, const nt_diagnosis *found)
{
    bool is_same =
        strcmp(inferred->kind, found->kind) == 0 && inferred->thread_count == found->thread_count;

    for (size_t i = 0; i < inferred->thread_count && is_same; i++)
        is_same = has_thread(found, inferred->threads[i]);
    return is_same;
}

/* An inferred hang that the finding explains gives way to it, but knows the test and the time. */
static void supersede(nt_diagnosis *found, nt_diagnosis *inferred, bool is_first)
{
    if (says_the_same(inferred, found)) {
        nt_diagnosis_free(found);
        *found = *inferred;
        return;
    }
    if (is_first || (inferred->test && !found->test)) {
        free(found->outcome);
        found->outcome = nt_strdup(inferred->outcome);
        found->test = inferred->test;
    }
    nt_diagnosis_free(inferred);
}

static void add_finding(merging *m, size_t index)
{
    bool *is_held_up = nt_held_up_by(&m->stored.inspection, &m->stored.findings.items[index]);
    nt_diagnosis found = diagnosis_of(m, index, is_held_up);
    size_t kept = 0;

    for (size_t i = 0; i < m->inferred->count; i++) {
        nt_diagnosis *inferred = &m->inferred->items[i];

        if (inferred->is_hang && inferred->analysis == m->analysis &&
            is_explained(m, inferred, is_held_up))
            supersede(&found, inferred, kept == i);
        else if (inferred->is_last_resort)
            nt_diagnosis_free(inferred);
        else
            m->inferred->items[kept++] = *inferred;
    }
    m->inferred->count = kept;
    NT_APPEND(m->all->items, m->all->count, m->all->capacity, found);
    free(is_held_up);
}

nt_diagnoses nt_diagnose_with_inspections(const nt_traced_job *job)
{
    nt_diagnoses inferred = nt_diagnose(job), all = {0};

    for (size_t i = 0; i < job->member_count; i++) {
        merging m = {.member = &job->members[i], nt_last_trace(&job->members[i]), &inferred, &all};

        if (!load(&m.stored, m.analysis))
            continue;
        for (size_t at = 0; at < NT_MIN(m.stored.findings.count, MOST_DIAGNOSES); at++)
            if (still_holds(&m, &m.stored.findings.items[at]))
                add_finding(&m, at);
        unload(&m.stored);
    }
    for (size_t i = 0; i < inferred.count; i++)
        NT_APPEND(all.items, all.count, all.capacity, inferred.items[i]);
    free(inferred.items);
    return all;
}
