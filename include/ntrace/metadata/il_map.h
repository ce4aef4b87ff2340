/* The map that a compiler keeps from a method's IL to the native code that it made of that. */
#ifndef NT_METADATA_IL_MAP_H
#define NT_METADATA_IL_MAP_H

#include "ntrace/metadata/pdb.h"

/* Offsets count from the start of the method's code, or of its IL. */
typedef struct {
    uint32_t native, il;
} nt_il_entry;

/* A run of native code. */
typedef struct {
    uint32_t start, end;
    uint32_t first_il, last_il; /* the last is just before the next offset that the map has */
} nt_il_run;

/*
 * The runs of `size` bytes of code, in order, without those that stand for no IL, such as its
 * prolog. Returns their number, which is 0 without a sound map. It sorts the entries, and the
 * caller frees *runs in any case.
 */
size_t nt_il_runs(nt_il_entry *entries, size_t count, uint32_t size, nt_il_run **runs);

/*
 * A statement without an entry in the map has no code, or shares the run of the one before it.
 * But the optimizer also loses entries, and then that statement's code may lie in any run. So for
 * optimized code, this tells whether its lines are approximate.
 */
bool nt_il_runs_lack_statements(nt_pdb *pdb, uint32_t token, const nt_il_run *runs, size_t count);

#endif
