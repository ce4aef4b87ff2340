/* The recorder's side of --after-each. Every function but the first takes NULL, for no command. */
#ifndef NT_RECORD_HOOK_LINK_H
#define NT_RECORD_HOOK_LINK_H

#include "outcome.h"

typedef struct nt_hook_link nt_hook_link;

/* Starts the helper. Call it before the job starts, or that would count as a part of the job. */
int nt_hook_link_open(uv_loop_t *loop, nt_outcome *outcome, nt_callback *changed, void *owner,
                      nt_hook_link **link, nt_error *error);
void nt_hook_link_free(nt_hook_link *link); /* once it is closed */

/* `kind` is "trace" or "snapshot". */
void nt_hook_link_add(nt_hook_link *link, const char *path, const char *kind);

/* Call it until it returns true. The files that are still due get --stop-timeout in all. */
bool nt_hook_link_close(nt_hook_link *link);

void nt_hook_link_give_up(nt_hook_link *link);

#endif
