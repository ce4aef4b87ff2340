/* A session of ntrace's own, copied raw into a file, from which a trace can be given names. */
#ifndef NT_RECORD_SIDECAR_H
#define NT_RECORD_SIDECAR_H

#include "ntrace/record/config.h"
#include "ntrace/record/eventpipe_session.h"

typedef enum {
    NT_SIDECAR_NAMES,     /* each method as it is compiled or first used, until stopped */
    NT_SIDECAR_CHECKPOINT /* all methods so far: the rundown of a session stopped at once */
} nt_sidecar_kind;

typedef struct nt_sidecar nt_sidecar;

/* `changed` follows every step that it makes, and may not free it. */
nt_sidecar *nt_sidecar_open(nt_runtime *runtime, nt_sidecar_kind kind, const char *path,
                            const nt_record_config *config, nt_callback *changed, void *owner);

/* The rest take NULL, as a sidecar that is done and holds nothing. */
void nt_sidecar_cue(nt_sidecar *sidecar, nt_cue cue);
bool nt_sidecar_is_done(const nt_sidecar *sidecar);
uint64_t nt_sidecar_size(const nt_sidecar *sidecar);
bool nt_sidecar_has_rundown(const nt_sidecar *sidecar);    /* a whole one */
const char *nt_sidecar_failure(const nt_sidecar *sidecar); /* why it is of no use, or NULL */
void nt_sidecar_restore(const nt_sidecar *sidecar);        /* see nt_spool_restore() */
void nt_sidecar_free(nt_sidecar *sidecar);                 /* the file stays */

#endif
