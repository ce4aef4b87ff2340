/* One metric summed up by line of code, and by label. */
#ifndef NT_PROFILE_PLACES_H
#define NT_PROFILE_PLACES_H

#include "ntrace/profile/rows.h"

/* A stack's weight goes to its most telling call: the line of the application that it is due to. */
typedef struct {
    uint32_t frame; /* NT_NO_FRAME in a sum by label */
    uint32_t label; /* that has the most of its weight */
    uint64_t weight, count;
    uint64_t labelled; /* how much that label has */
} nt_place;

typedef struct {
    nt_place *items;
    size_t count, capacity;
    nt_map index;
} nt_place_list;

/* {0} is empty. Once it is closed, each list has the heaviest first. */
typedef struct {
    nt_place_list by_both, by_frame, by_label;
    uint64_t count; /* of the samples or events */
} nt_places;

void nt_places_add(nt_places *places, const nt_row *row, uint32_t frame, uint64_t weight);
void nt_places_close(nt_places *places);
const nt_place *nt_place_at(const nt_places *places, uint32_t frame); /* once closed; or NULL */
void nt_places_free(nt_places *places);

#endif
