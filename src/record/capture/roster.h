/*
 * The .NET processes that a recording has taken on, traced or spared. For one without a live trace
 * it keeps marks and inspections in memory, and in the end it may write a stand-in from them.
 */
#ifndef NT_RECORD_ROSTER_H
#define NT_RECORD_ROSTER_H

#include "capture.h"

typedef struct nt_roster nt_roster;

/* It borrows all. Of the callbacks it uses `changed`, `finished_file` and `missed`. */
nt_roster *nt_roster_new(const nt_capture_context *context, nt_output_names *names,
                         const nt_capture_callbacks *callbacks);
void nt_roster_free(nt_roster *roster);

/* Copies `identity`. `spared` is its runtime, or NULL if it is traced. */
void nt_roster_add(nt_roster *roster, const nt_identity *identity, nt_runtime *spared);
void nt_roster_note_file(nt_roster *roster, uint64_t pid); /* its capture has made one */

/* Times are from uv_hrtime(). The mark is for the spared ones that run; it returns their number. */
void nt_roster_keep_inspection(nt_roster *roster, uint64_t pid, uint64_t time, const nt_buf *json);
size_t nt_roster_mark(nt_roster *roster, const char *label, uint64_t time);

/* Returning true says that the process is traced from now on. */
typedef bool nt_spared_visitor(void *context, nt_runtime *runtime, const nt_identity *identity,
                               bool is_inspected);

/* Shows `visit` the spared ones that run, but the SDK's only if no other process does. */
void nt_roster_visit(nt_roster *roster, nt_spared_visitor *visit, void *context);

/*
 * Once all captures have ended, call this, and again after each `changed`, until it returns true.
 * The roster is then empty. `stand_ins` counts only the first time.
 */
typedef enum {
    NT_STAND_INS_NONE,       /* the job has passed */
    NT_STAND_INS_OF_TROUBLE, /* for programs that were inspected, crashed or were killed */
    NT_STAND_INS_OF_FAILURE  /* for the SDK's and for test hosts too, and at least one trace */
} nt_stand_ins;

bool nt_roster_close(nt_roster *roster, nt_stand_ins stand_ins);

#endif
