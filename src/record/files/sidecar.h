/* A session of ntrace's own, masked and copied into a file, from which a trace can be given names.
 */
#ifndef NT_RECORD_SIDECAR_H
#define NT_RECORD_SIDECAR_H

#include "../session/eventpipe_session.h"
#include "held_file.h"
#include "ntrace/base/secrets.h"
#include "ntrace/record/config.h"

typedef enum {
    NT_SIDECAR_NAMES,     /* each method as it is compiled or first used, until stopped */
    NT_SIDECAR_CHECKPOINT /* all methods so far: the rundown of a session stopped at once */
} nt_sidecar_kind;

typedef struct nt_sidecar nt_sidecar;

/* `changed` is called after every step that it makes, and may not free it. */
nt_sidecar *nt_sidecar_open(nt_runtime *runtime, nt_sidecar_kind kind, const char *path,
                            const nt_record_config *config, const nt_secrets *secrets,
                            nt_callback *changed, void *owner);

/* The rest treat NULL as a sidecar that is done and holds nothing. */
void nt_sidecar_input(nt_sidecar *sidecar, nt_input input);
bool nt_sidecar_is_done(const nt_sidecar *sidecar); /* its session is over, and all is written */
bool nt_sidecar_has_rundown(const nt_sidecar *sidecar);    /* a whole one */
bool nt_sidecar_is_unreachable(const nt_sidecar *sidecar); /* the runtime's socket is gone */
bool nt_sidecar_lacked_room(const nt_sidecar *sidecar);
const char *nt_sidecar_failure(const nt_sidecar *sidecar); /* why it is of no use, or NULL */
nt_held_file nt_sidecar_held_file(const nt_sidecar *sidecar);
void nt_sidecar_free(nt_sidecar *sidecar); /* the file stays */

#endif
