/*
 * A checkpoint and the names session that follows on from it. Together they name every method of a
 * process. A pair is opened for one trace file, and serves the later ones too until a newer pair is
 * safely on disk.
 */
#ifndef NT_RECORD_SIDECAR_PAIR_H
#define NT_RECORD_SIDECAR_PAIR_H

#include "sidecar.h"

/* {0} is a pair that holds nothing. Either member may be NULL. */
typedef struct {
    nt_sidecar *names, *checkpoint;
} nt_sidecar_pair;

void nt_sidecar_pair_input(nt_sidecar_pair *pair, nt_input input);
bool nt_sidecar_pair_is_done(const nt_sidecar_pair *pair);
bool nt_sidecar_pair_is_sound(const nt_sidecar_pair *pair); /* it can replace an older pair */
void nt_sidecar_pair_free(nt_sidecar_pair *pair);           /* the files stay; it is {0} again */

/* The files of a pair, for another thread to use while the pair lasts. */
typedef struct {
    nt_held_file names, checkpoint;
} nt_held_pair;

nt_held_pair nt_sidecar_pair_held(const nt_sidecar_pair *pair);

/* These block. A stem is a path less the closing .names or .checkpoint. */
void nt_held_pair_restore(const nt_held_pair *pair, const char *stem);
void nt_held_pair_share(const nt_held_pair *pair, const char *stem, const char *further_stem);

#endif
