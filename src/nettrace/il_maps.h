/* The runtime's maps between a method's IL and the native code that it compiled from that. */
#ifndef NT_NETTRACE_IL_MAPS_H
#define NT_NETTRACE_IL_MAPS_H

#include "ntrace/base/map.h"
#include "ntrace/nettrace/methods.h"

/* {0} is empty. */
typedef struct {
    nt_pool maps;   /* each the IL offsets and then the native ones, as an event has them */
    nt_pool bodies; /* each a method's id and the start of its code */
    nt_map by_body; /* the number of a body to that of its map + 1 */
    nt_map waiting; /* a capture thread to the index of its `halves` + 1 */
    struct nt_il_map_half *halves;
    size_t half_capacity;
} nt_il_maps;

/* Takes every event of a stream, in order. */
void nt_il_maps_add(nt_il_maps *maps, const nt_event *event);
void nt_il_maps_free(nt_il_maps *maps);

bool nt_il_maps_have(const nt_il_maps *maps, const nt_method *method);

/* A run of native code. Offsets count from the start of the method's code, or of its IL. */
typedef struct {
    uint32_t start, end;
    uint32_t first_il, last_il; /* the last is just before the next offset that the map has */
} nt_il_run;

/*
 * The runs of a body of code, in order, without those that stand for no IL, such as its prolog.
 * Returns their number, which is 0 without a sound map. The caller frees *runs in any case.
 */
size_t nt_il_runs_of(const nt_il_maps *maps, const nt_method *method, nt_il_run **runs);

#endif
