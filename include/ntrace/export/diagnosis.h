/*
 * What went wrong in a job: a hang, a crash, a kill or a failed test, with its place and its
 * evidence. The outputs only lay it out. A healthy job has none.
 */
#ifndef NT_EXPORT_DIAGNOSIS_H
#define NT_EXPORT_DIAGNOSIS_H

#include "ntrace/profile/job.h"

/* It borrows the analysis from the job. Its texts may come from a trace. */
typedef struct {
    const char *kind;  /* "starved-pool" */
    const char *title; /* "starved pool" */

    const nt_analysis *analysis; /* NULL for a process that has no trace */
    uint32_t pid;
    char *process;
    char *outcome;     /* what became of the process: "hung for 2m", "crashed" */
    char *test;        /* NULL if there is none, or if it could be any of several */
    const char *phase; /* "the set-up " and the like, or "" for a test itself */
    uint32_t frame;    /* the place to look at, among the `frames`; NT_NO_FRAME if not known */
    nt_frames frames;
    uint64_t *threads; /* ids */
    size_t thread_count, thread_capacity;

    char *text; /* a sentence, without its capital and its full stop */
    nt_strings evidence;
} nt_diagnosis;

typedef struct {
    nt_diagnosis *items; /* deaths, then hangs, then failed tests */
    size_t count, capacity;
} nt_diagnoses;

nt_diagnoses nt_diagnose(const nt_traced_job *job);

/* All that is known of each test that has `pattern` in its name, whether it went wrong or not. */
nt_diagnoses nt_diagnose_tests(const nt_traced_job *job, const char *pattern);

void nt_diagnoses_free(nt_diagnoses *diagnoses);

/* Where a process was when its trace ended, which accuses nothing; or NULL. The caller frees it. */
char *nt_describe_whereabouts(const nt_job_member *member);

/* "at Bank.cs:11 in Bank.Transfer", or without a line only the latter. The caller frees it. */
char *nt_describe_place(const nt_frames *frames, uint32_t frame);

#endif
