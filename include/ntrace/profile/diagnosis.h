/*
 * What went wrong in a job: a hang, a crash or a kill, with its test, its place and its evidence.
 * It is all data, which the outputs only lay out. A healthy job has none.
 */
#ifndef NT_PROFILE_DIAGNOSIS_H
#define NT_PROFILE_DIAGNOSIS_H

#include "ntrace/profile/job.h"

/* It borrows from the job's analyses, but not from its members. Its texts may come from a trace. */
typedef struct {
    const char *kind;    /* "starved-pool" */
    const char *title;   /* "starved pool" */
    unsigned doubt;      /* the place of its kind, from the most certain on */
    bool is_hang;        /* and no death */
    bool is_last_resort; /* it is worth saying only if nothing else is known */

    const nt_analysis *analysis; /* NULL for a process that has no trace */
    uint32_t pid;
    char *process;
    char *outcome;     /* what became of the process: "hung for 2m", "crashed" */
    const char *test;  /* NULL if there is none, or if it could be any of several */
    uint32_t frame;    /* the place to look at; NT_NO_FRAME if it is not known */
    nt_frames frames;  /* that hold it; empty if the analysis does */
    uint64_t *threads; /* ids */
    size_t thread_count, thread_capacity;

    char *text; /* a sentence, without its capital and its full stop */
    nt_strings evidence;
} nt_diagnosis;

typedef struct {
    nt_diagnosis *items; /* the most certain first; its process is the one to look at */
    size_t count, capacity;
} nt_diagnoses;

nt_diagnoses nt_diagnose(const nt_traced_job *job);

static inline const nt_frames *nt_frames_of_diagnosis(const nt_diagnosis *diagnosis)
{
    return diagnosis->frames.count ? &diagnosis->frames : &diagnosis->analysis->profile.frames;
}

void nt_diagnosis_free(nt_diagnosis *diagnosis);
void nt_diagnoses_free(nt_diagnoses *diagnoses);

/* "at Bank.cs:11 in Bank.Transfer", or without a line only the latter. The caller frees it. */
char *nt_describe_place(const nt_frames *frames, uint32_t frame);

#endif
