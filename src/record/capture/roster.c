#include "roster.h"

#include <string.h>

#include "../job/crash_report.h"
#include "stand_in.h"

enum {
    MOST_ENTRIES = 500, /* past this, the least telling of those that have ended is forgotten */
    MOST_STAND_INS = 32,
    MOST_INSPECTIONS = 6,             /* of a process: its first five, and its last */
    MOST_INSPECTION_BYTES = 64 << 20, /* of the job */
    MOST_MARK_BYTES = 256 << 10       /* of a process */
};

/* Windows ends a process that crashes with a code from here up. */
#define LEAST_CRASH_CODE UINT32_C(0x80000000)

/* What a stand-in of a process would tell, from the least to the most. */
typedef enum {
    TELLS_NOTHING, /* it has a trace already */
    TELLS_OF_SDK,
    TELLS_OF_PROGRAM,
    TELLS_OF_TESTS,
    TELLS_OF_TROUBLE_IN_SDK,
    TELLS_OF_TROUBLE,
    TELLS_OF_TROUBLE_IN_TESTS
} worth;

typedef struct {
    nt_identity identity;
    nt_runtime *runtime; /* NULL unless it is spared */
    nt_member *member;   /* NULL if it is out of our sight, or had gone when it was met */
    uint64_t began;      /* uv_hrtime() */
    bool was_called_on;  /* it was spared at first, and then had to be traced */
    bool has_trace;      /* or was traced from the start, and a warning has said why it has none */
    nt_event_queue marks;
    nt_kept_inspection inspections[MOST_INSPECTIONS];
    size_t inspection_count;

    /* The rest is for its stand-in. */
    char *report_path, *folder;
    nt_crash_report report;
    bool has_report;
    nt_event_queue facts;
    uint64_t ended;
    nt_process_names names;
    nt_trace_result result;
    bool is_written;
    nt_error error;
} entry;

struct nt_roster {
    const nt_capture_context *context;
    nt_output_names *names;
    const nt_capture_callbacks *callbacks;
    entry *entries; /* the oldest first, until it closes */
    size_t count, capacity;
    size_t inspection_bytes;
    nt_stand_ins stand_ins;
    bool is_closing; /* from then on, the entries are a worker's */
};

nt_roster *nt_roster_new(const nt_capture_context *context, nt_output_names *names,
                         const nt_capture_callbacks *callbacks)
{
    nt_roster *roster = nt_alloc(1, sizeof(*roster));

    *roster = (nt_roster){context, names, callbacks};
    return roster;
}

void nt_roster_free(nt_roster *roster)
{
    free(roster->entries);
    free(roster);
}

static void forget(nt_roster *roster, entry *e)
{
    for (size_t i = 0; i < e->inspection_count; i++) {
        roster->inspection_bytes -= e->inspections[i].json.length;
        nt_buf_free(&e->inspections[i].json);
    }
    if (e->member)
        nt_member_release(e->member);
    nt_runtime_drop(e->runtime);
    nt_identity_free(&e->identity);
    nt_event_queue_free(&e->marks);
    nt_event_queue_free(&e->facts);
    nt_crash_report_free(&e->report);
    nt_process_names_free(&e->names);
    free(e->report_path);
    free(e->folder);
    memmove(e, e + 1, (size_t)(roster->entries + --roster->count - e) * sizeof(*e));
}

static void keep_first(nt_roster *roster, size_t count)
{
    while (roster->count > count)
        forget(roster, &roster->entries[roster->count - 1]);
}

static nt_job_process facts_of(const entry *e)
{
    return e->member ? *nt_member_facts(e->member) : (nt_job_process){.ending = NT_ENDING_UNKNOWN};
}

/* As far as the census has seen. */
static bool runs(const entry *e)
{
    return e->member ? facts_of(e).ending == NT_ENDING_NONE
                     : e->runtime && nt_runtime_is_connected(e->runtime);
}

static bool runs_now(const nt_roster *roster, const entry *e)
{
    return e->member ? !nt_census_has_ended(roster->context->job.census, e->member) : runs(e);
}

static worth worth_of(const entry *e)
{
    nt_job_process facts = facts_of(e);

    if (e->has_trace && !e->inspection_count)
        return TELLS_NOTHING;
    if (e->inspection_count || e->has_report || e->was_called_on ||
        facts.ending == NT_ENDING_SIGNAL || facts.code >= LEAST_CRASH_CODE)
        return e->identity.is_test_host ? TELLS_OF_TROUBLE_IN_TESTS
               : e->identity.is_sdk     ? TELLS_OF_TROUBLE_IN_SDK
                                        : TELLS_OF_TROUBLE;
    if (e->identity.is_test_host)
        return TELLS_OF_TESTS;
    return e->identity.is_sdk ? TELLS_OF_SDK : TELLS_OF_PROGRAM;
}

static void make_room(nt_roster *roster)
{
    entry *least = NULL;

    for (size_t i = 0; i < roster->count; i++)
        if (!runs(&roster->entries[i]) &&
            (!least || worth_of(&roster->entries[i]) < worth_of(least)))
            least = &roster->entries[i];
    if (least)
        forget(roster, least);
}

void nt_roster_add(nt_roster *roster, const nt_identity *identity, nt_runtime *spared)
{
    const nt_job_facts_context *job = &roster->context->job;
    entry e = {nt_identity_copy(identity), spared ? nt_runtime_hold(spared) : NULL,
               .began = uv_hrtime(),       .has_trace = !spared,
               .marks = {NT_OWN_THREAD},   .facts = {NT_JOB_THREAD}};

    if (identity->is_local) {
        e.member = nt_census_find(job->census, (uv_pid_t)identity->pid);
        e.report_path = nt_crash_report_path(job->crash_stem, (uv_pid_t)identity->pid);
    }
    if (e.member)
        nt_member_hold(e.member);
    if (roster->count >= MOST_ENTRIES)
        make_room(roster);
    NT_APPEND(roster->entries, roster->count, roster->capacity, e);
}

/* The newest of that id. */
static entry *find(const nt_roster *roster, uint64_t pid)
{
    for (size_t i = roster->is_closing ? 0 : roster->count; i-- > 0;)
        if (roster->entries[i].identity.pid == pid)
            return &roster->entries[i];
    return NULL;
}

void nt_roster_note_file(nt_roster *roster, uint64_t pid)
{
    entry *e = find(roster, pid);

    if (e)
        e->has_trace = true;
}

void nt_roster_keep_inspection(nt_roster *roster, uint64_t pid, uint64_t time, const nt_buf *json)
{
    entry *e = find(roster, pid);
    nt_kept_inspection *slot;
    size_t bytes;

    if (!e || !json->length)
        return;
    slot = &e->inspections[NT_MIN(e->inspection_count, MOST_INSPECTIONS - 1)];
    /* Where the job's room is short, a process's newest still takes the place of the one before. */
    if (slot > e->inspections && !slot->json.length &&
        roster->inspection_bytes + json->length > MOST_INSPECTION_BYTES)
        slot--;
    bytes = roster->inspection_bytes - slot->json.length + json->length;
    if (bytes > MOST_INSPECTION_BYTES)
        return;
    roster->inspection_bytes = bytes;
    e->inspection_count = (size_t)(slot - e->inspections) + 1;
    slot->time = time;
    nt_buf_free(&slot->json);
    nt_buf_add(&slot->json, json->data, json->length);
}

size_t nt_roster_mark(nt_roster *roster, const char *label, uint64_t time)
{
    size_t marked = 0;

    for (size_t i = 0; i < roster->count && !roster->is_closing; i++) {
        entry *e = &roster->entries[i];

        if (!runs(e) || e->marks.entries.length > MOST_MARK_BYTES)
            continue;
        nt_event_queue_add_own(&e->marks, time, (nt_own_event){NT_EVENT_MARK, .mark = {label}});
        marked += e->runtime != NULL;
    }
    return marked;
}

void nt_roster_visit(nt_roster *roster, nt_spared_visitor *visit, void *context)
{
    size_t count = roster->is_closing ? 0 : roster->count;
    bool has_program = false;

    for (size_t i = 0; i < count; i++)
        has_program |= runs_now(roster, &roster->entries[i]) && !roster->entries[i].identity.is_sdk;
    for (size_t i = 0; i < count; i++) {
        entry *e = &roster->entries[i];

        if (!e->runtime || !runs(e) || (e->identity.is_sdk && has_program) ||
            !visit(context, e->runtime, &e->identity, e->inspection_count > 0))
            continue;
        nt_runtime_drop(e->runtime);
        e->runtime = NULL;
        e->was_called_on = true;
    }
}

/* Closing: a worker reads the crash reports, the loop chooses, and a worker writes. */

static void read_reports(void *context)
{
    nt_roster *roster = context;

    for (size_t i = 0; i < roster->count; i++) {
        entry *e = &roster->entries[i];

        if (e->report_path && !e->has_trace)
            e->has_report = nt_crash_report_load(e->report_path, e->folder, &e->report);
    }
}

/* Among equals, the one that ended last is the likeliest to have failed the job. */
static int by_worth(const void *left, const void *right)
{
    const entry *a = left, *b = right;

    if (worth_of(a) != worth_of(b))
        return NT_COMPARE(worth_of(b), worth_of(a));
    return a->ended != b->ended ? NT_COMPARE(b->ended, a->ended) : NT_COMPARE(a->began, b->began);
}

static void choose(nt_roster *roster)
{
    bool has_failed = roster->stand_ins == NT_STAND_INS_OF_FAILURE;
    worth least = has_failed ? TELLS_OF_TESTS : TELLS_OF_TROUBLE;
    size_t count = 0;

    NT_SORT(roster->entries, roster->count, by_worth);
    while (count < NT_MIN(roster->count, MOST_STAND_INS) &&
           worth_of(&roster->entries[count]) >= least)
        count++;
    if (!count && has_failed && !roster->context->series.finals->count)
        count = worth_of(roster->entries) != TELLS_NOTHING;
    keep_first(roster, count);
}

static void write_stand_in(const nt_record_config *config, entry *e)
{
    nt_buf bytes = {0};

    nt_stand_in_encode(&(nt_stand_in){&e->identity, e->began, e->ended, e->inspections,
                                      e->inspection_count, &e->marks, &e->facts, "on-demand"},
                       &bytes);
    e->result = nt_trace_result_of(&e->identity);
    e->result.process = e->names.process;
    e->is_written = !nt_trace_file_write_whole(&e->names, &bytes, config, &e->result, &e->error);
    nt_buf_free(&bytes);
}

static void write_stand_ins(void *context)
{
    nt_roster *roster = context;

    for (size_t i = 0; i < roster->count; i++)
        write_stand_in(roster->context->series.config, &roster->entries[i]);
}

static void on_written(void *context)
{
    nt_roster *roster = context;
    const nt_capture_callbacks *callbacks = roster->callbacks;

    for (size_t i = 0; i < roster->count; i++) {
        entry *e = &roster->entries[i];

        if (e->is_written) {
            callbacks->finished_file(callbacks->owner, e->result);
        } else {
            nt_trace_result_free(&e->result);
            callbacks->missed(callbacks->owner, &e->error);
        }
    }
    keep_first(roster, 0);
    callbacks->changed(callbacks->owner);
}

static void on_reports_read(void *context)
{
    nt_roster *roster = context;
    const nt_job_facts_context *job = &roster->context->job;

    choose(roster);
    for (size_t i = 0; i < roster->count; i++) {
        entry *e = &roster->entries[i];

        e->names = nt_output_names_assign(roster->names, &e->identity);
        if (e->member)
            nt_job_facts_tell(job->census, e->member, e->has_report ? &e->report : NULL, &e->facts);
    }
    nt_work_queue_add(job->work, write_stand_ins, on_written, roster);
}

bool nt_roster_close(nt_roster *roster, nt_stand_ins stand_ins)
{
    uint64_t now = uv_hrtime(), wall = nt_wall_clock();

    if (roster->is_closing)
        return !roster->count;
    roster->is_closing = true;
    roster->stand_ins = stand_ins;
    if (stand_ins == NT_STAND_INS_NONE || roster->names->is_special)
        keep_first(roster, 0);
    for (size_t i = 0; i < roster->count; i++) {
        entry *e = &roster->entries[i];
        uint64_t ended = runs_now(roster, e) ? wall : NT_MIN(facts_of(e).end_time, wall);

        e->ended = now - NT_MIN((wall - ended) * NT_MILLISECOND, now - e->began);
        e->folder = e->member ? nt_strdup(nt_member_folder(e->member)) : NULL;
    }
    if (roster->count)
        nt_work_queue_add(roster->context->job.work, read_reports, on_reports_read, roster);
    return !roster->count;
}
