/*
 * The report that a crashing runtime writes on Unix, if its environment asks for one. On Windows,
 * ntrace writes it.
 */
#ifndef NT_RECORD_CRASH_REPORT_H
#define NT_RECORD_CRASH_REPORT_H

#include <uv.h>

#include "ntrace/inspect/inspector.h"
#include "ntrace/nettrace/job_events.h"

/* A runtime names its report after the dump, even one that it does not write. */
#define NT_DUMP_EXTENSION ".dmp"
#define NT_CRASH_REPORT_ENDING NT_DUMP_EXTENSION ".crashreport.json"

enum {
    NT_LARGEST_CRASH_REPORT = 64 << 20,
    NT_MOST_CRASH_FRAMES = 200 /* half from each end of the stack */
};

/* {0} is no report. */
typedef struct {
    uint64_t thread;
    nt_crash crash;
    nt_crash_frame *frames; /* the innermost first */
    size_t count, capacity;
} nt_crash_report;

/* Where a running process would leave its report; NULL if `stem` is. The caller frees it. */
char *nt_crash_report_path(const char *stem, uv_pid_t pid);

/*
 * Blocks. False if there is no such file; a damaged one gives a report with only a note. Lines and
 * tests come from the assemblies in `folder`, which may be NULL.
 */
bool nt_crash_report_load(const char *path, const char *folder, nt_crash_report *report);

/* Blocks. It has the runtime's form, but lines and tests in place of tokens. */
void nt_crash_report_save(const char *path, const nt_inspection *inspection, nt_crash_site site);

void nt_crash_report_free(nt_crash_report *report);

#endif
