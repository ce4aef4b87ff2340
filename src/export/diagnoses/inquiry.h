/* One process of a job, and what the kinds of diagnosis share. */
#ifndef NT_EXPORT_INQUIRY_H
#define NT_EXPORT_INQUIRY_H

#include "ntrace/base/units.h"
#include "ntrace/diagnose/causes.h"
#include "ntrace/export/diagnosis.h"

/* An inspection stands for the end of a trace that goes on for no longer than this. */
#define NT_RECENT (5 * NT_SECOND)

typedef struct {
    nt_inspection inspection;
    nt_findings findings;
    uint64_t time; /* in the trace */
    bool is_stored;
    bool is_fatal; /* the process then ended, within the cases that it has */
} nt_look_back;

/* The trace's last inspection that is not of a failed case; or else one from its last samples. */
void nt_look_at_end(nt_look_back *look, const nt_analysis *analysis);

/* False, with nothing to free, if it cannot be read. */
bool nt_look_at(nt_look_back *look, const nt_stored_inspection *stored);
void nt_look_back_free(nt_look_back *look);

/* Those of a job are an array, by member. */
typedef struct {
    const nt_traced_job *job;
    const nt_job_member *member;
    const nt_analysis *analysis; /* an empty one if the process has no trace */
    nt_look_back end;            /* likewise */
    bool runs_tests;
    bool is_told; /* a diagnosis has dealt with its end */
    nt_diagnoses *diagnoses;
} nt_inquiry;

/* The result lasts until the next one is added. It takes over `outcome`. */
nt_diagnosis *nt_add_diagnosis(nt_inquiry *inquiry, const char *kind, const char *title,
                               char *outcome);

/* These do nothing for NT_NO_FRAME and NT_NO_NODE. */
void nt_set_place(nt_diagnosis *diagnosis, const nt_frames *frames, uint32_t frame);
void nt_set_case(nt_diagnosis *diagnosis, const nt_inspection *inspection, uint32_t n);

void nt_add_culprit(nt_diagnosis *diagnosis, uint64_t thread);

/* Adds to the evidence the row of `ntrace stack` that starts at a node. */
void nt_cite_chain(nt_diagnosis *diagnosis, const nt_look_back *look, uint32_t n);

/* Returns how many cases are running, and sets `oldest` to one of them or NT_NO_NODE. */
size_t nt_count_cases(const nt_inspection *inspection, uint32_t *oldest);

static inline bool nt_has_passed(const nt_job_process *process)
{
    return process->ending == NT_ENDING_EXITED && !process->code;
}

bool nt_job_has_passed(const nt_inquiry *inquiry);

/* `time` is as `start_time` is; or NT_NEVER, for when the job hung or else its trace ended. */
bool nt_was_alive(const nt_job_process *process, uint64_t time);

/* The next child that was alive then, or NULL. To get the first, let `last` be the parent. */
nt_inquiry *nt_next_child(const nt_inquiry *parent, nt_inquiry *last, uint64_t time);

/* Appends a cause's sentence, and gives the diagnosis its place and its evidence. */
void nt_tell_cause(nt_diagnosis *diagnosis, nt_buf *text, const nt_look_back *look,
                   const nt_cause *cause, bool is_past);

/* If a child process may bear on the cause, it appends a clause on that, and returns the child. */
nt_inquiry *nt_tell_child(nt_inquiry *inquiry, nt_buf *text, const nt_look_back *look,
                          const nt_cause *cause);

void nt_diagnose_death(nt_inquiry *inquiry);
void nt_diagnose_hangs(nt_inquiry *all, size_t count);

/* Turns an exit within a case into its failure, if the framework has given it up. */
void nt_note_time_limits(nt_inquiry *inquiry);

/* With a pattern, it tells of every case that fits. */
void nt_diagnose_failures(nt_inquiry *inquiry, const char *pattern, size_t *room);

#endif
