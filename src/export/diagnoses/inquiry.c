#include "inquiry.h"

#include <string.h>

#include "../inspection/phrases.h"
#include "ntrace/diagnose/sampled.h"

bool nt_look_at(nt_look_back *look, const nt_stored_inspection *stored)
{
    *look = (nt_look_back){.time = stored->time, .is_stored = true};
    if (!nt_inspection_parse(stored->json, strlen(stored->json), &look->inspection))
        return false;
    look->findings = nt_findings_of(&look->inspection);
    return true;
}

static bool has_case(const nt_inspection *inspection, unsigned flag)
{
    for (size_t n = 0; n < inspection->count; n++)
        if (nt_is_case(&inspection->nodes[n]) && inspection->nodes[n].flags & flag)
            return true;
    return false;
}

/* If ntrace has interrupted the process, that is its end, whatever became of it afterwards. */
static void look_at_stored_end(nt_look_back *end, const nt_analysis *analysis)
{
    for (size_t i = analysis->inspection_count; i-- && (!end->is_stored || end->is_fatal);) {
        nt_look_back look;

        if (!nt_look_at(&look, &analysis->inspections[i]))
            continue;
        look.is_fatal = has_case(&look.inspection, NT_IS_ENDED);
        if (has_case(&look.inspection, NT_IS_FAILED) ||
            (end->is_stored && look.time + NT_RECENT < end->time)) {
            nt_look_back_free(&look);
        } else {
            nt_look_back_free(end);
            *end = look;
        }
    }
}

void nt_look_at_end(nt_look_back *look, const nt_analysis *analysis)
{
    size_t count = analysis->inspection_count;
    /* Where ntrace wrote the whole trace, its samples are only those of the inspections. */
    bool has_later_samples =
        count ? analysis->last_seen.time > analysis->inspections[count - 1].time + NT_RECENT
              : analysis->profile.processes != NULL;

    *look = (nt_look_back){0};
    look_at_stored_end(look, analysis);
    if (!has_later_samples || look->findings.count)
        return;
    nt_look_back_free(look);
    *look = (nt_look_back){.time = analysis->profile.window.to};
    nt_inspection_of_trace(analysis, &look->inspection);
    look->findings = nt_findings_of(&look->inspection);
}

void nt_look_back_free(nt_look_back *look)
{
    nt_findings_free(&look->findings);
    nt_inspection_free(&look->inspection);
}

nt_diagnosis *nt_add_diagnosis(nt_inquiry *inquiry, const char *kind, const char *title,
                               char *outcome)
{
    nt_diagnoses *all = inquiry->diagnoses;

    NT_GROW(all->items, all->count + 1, all->capacity);
    all->items[all->count] = (nt_diagnosis){
        .kind = kind,
        .title = title,
        .analysis = nt_last_trace(inquiry->member),
        .pid = inquiry->member->facts.pid,
        .process = nt_strdup(inquiry->member->facts.name),
        .phase = "",
        .frame = NT_NO_FRAME,
    };
    all->items[all->count].outcome = outcome;
    return &all->items[all->count++];
}

void nt_set_place(nt_diagnosis *diagnosis, const nt_frames *frames, uint32_t frame)
{
    if (frame != NT_NO_FRAME)
        diagnosis->frame = nt_frame_copy(&diagnosis->frames, frames, frame);
}

void nt_set_case(nt_diagnosis *diagnosis, const nt_inspection *inspection, uint32_t n)
{
    nt_node_kind kind;

    if (n == NT_NO_NODE)
        return;
    kind = inspection->nodes[n].kind;
    diagnosis->test = nt_strdup(inspection->nodes[n].label);
    diagnosis->phase = kind == NT_NODE_SET_UP      ? "the set-up "
                       : kind == NT_NODE_FIXTURE   ? "the fixture "
                       : kind == NT_NODE_TEAR_DOWN ? "the tear-down "
                                                   : "";
}

void nt_add_culprit(nt_diagnosis *diagnosis, uint64_t thread)
{
    NT_APPEND(diagnosis->threads, diagnosis->thread_count, diagnosis->thread_capacity, thread);
}

void nt_cite_chain(nt_diagnosis *diagnosis, const nt_look_back *look, uint32_t n)
{
    bool *only = nt_alloc(look->inspection.count, sizeof(*only));

    if (n != NT_NO_NODE) {
        only[n] = true;
        nt_describe_chains(&(nt_inspection_view){&look->inspection, &look->findings, .only = only},
                           &diagnosis->evidence);
    }
    free(only);
}

size_t nt_count_cases(const nt_inspection *inspection, uint32_t *oldest)
{
    const nt_node *nodes = inspection->nodes;
    size_t count = 0;

    *oldest = NT_NO_NODE;
    for (uint32_t n = 0; n < inspection->count; n++)
        if (nt_is_case(&nodes[n]) && (!count++ || nodes[n].steady > nodes[*oldest].steady))
            *oldest = n;
    return count;
}

bool nt_job_has_passed(const nt_inquiry *inquiry)
{
    const nt_job_member *root = inquiry->member;

    while (root->parent != NT_NO_MEMBER)
        root = &inquiry->job->members[root->parent];
    return nt_has_passed(&root->facts);
}

/* Windows starts a console host as a child of a console program. Nothing waits for it. */
bool nt_was_alive(const nt_job_process *process, uint64_t time)
{
    bool had_ended =
        process->ending &&
        (time == NT_NEVER ? !(process->flags & NT_PROCESS_WAS_IN_HANG) : process->end_time < time);

    return process->start_time <= time && !had_ended && !nt_same_word(process->name, "conhost");
}

nt_inquiry *nt_next_child(const nt_inquiry *parent, nt_inquiry *last, uint64_t time)
{
    const nt_job_member *members = parent->job->members;

    for (size_t i = (size_t)(last->member - members) + 1; i < parent->job->member_count; i++) {
        last++;
        if (members[i].parent == (size_t)(parent->member - members) &&
            nt_was_alive(&members[i].facts, time))
            return last;
    }
    return NULL;
}

char *nt_describe_place(const nt_frames *frames, uint32_t frame)
{
    nt_buf text = {0};

    nt_add_place(&text, frames, frame);
    return nt_buf_detach(&text);
}
