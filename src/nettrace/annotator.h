/* Works out a trace's annotations from the assemblies and PDBs on this machine, for its seal. */
#ifndef NT_NETTRACE_ANNOTATOR_H
#define NT_NETTRACE_ANNOTATOR_H

#include "ntrace/nettrace/methods.h"

typedef struct nt_annotator nt_annotator;

nt_annotator *nt_annotator_new(void);
void nt_annotator_free(nt_annotator *annotator);

/* First, every event of the trace and of its sidecars. */
void nt_annotator_add(nt_annotator *annotator, const nt_event *event);

typedef struct {
    const nt_methods *methods; /* indexed */
    const uint64_t *frames;    /* every address in the trace's stacks, in rising order */
    size_t frame_count;
    uint64_t last_timestamp; /* a test that was compiled later is left out */
    const char *root;        /* as in nt_module */
} nt_annotated;

/* Blocks. Then this, once. */
void nt_annotator_study(nt_annotator *annotator, const nt_annotated *trace);

/* How many events it has found that the trace does not have already. */
size_t nt_annotator_count(const nt_annotator *annotator);

/* Appends the payload of one of them, and returns its kind. */
nt_event_kind nt_annotator_event(const nt_annotator *annotator, size_t index, nt_buf *payload);

#endif
