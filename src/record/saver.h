/*
 * Saves a snapshot of each moment that --snapshot-on fires for. Moments wait in line for the
 * cooldown, one for each process, whose snapshot then has that process's later ones too.
 */
#ifndef NT_RECORD_SAVER_H
#define NT_RECORD_SAVER_H

#include "capture/captures.h"
#include "conditions/watches.h"

typedef struct nt_saver nt_saver;

/* Borrows everything. `changed` is called when it may have become idle. */
nt_saver *nt_saver_new(uv_loop_t *loop, nt_outcome *outcome, nt_captures *captures,
                       nt_callback *changed, void *owner);
void nt_saver_free(nt_saver *saver); /* once it has been stopped, and is idle */

bool nt_saver_wants(const nt_saver *saver, unsigned process);
void nt_saver_add(nt_saver *saver, const nt_firing *firing); /* only if it wants that */
void nt_saver_stop(nt_saver *saver); /* the recording is stopping, so it begins no more */
bool nt_saver_is_idle(const nt_saver *saver);

#endif
