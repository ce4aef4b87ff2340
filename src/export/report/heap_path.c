/*
 * A path from a root, in words. Most of a service can be reached from nearly any of the framework's
 * roots, so the start of the shortest path often says nothing about who must let go.
 */
#include "ntrace/export/heap.h"

#define ARROW " → "

enum {
    SHORT_PATH = 6, /* steps */
    LEAD_IN = 2     /* steps before one that matters */
};

typedef struct {
    const nt_heap_step *step;
    const nt_live_type *type;
    bool is_left_out;
} hop;

static bool is_inside_a_collection(const nt_heap_summary *heap, const nt_heap_step *step)
{
    const nt_live_type *type = &heap->types[step->type];

    return nt_is_collection(&heap->types[heap->steps[step->parent].type]) &&
           (nt_is_collection(type) || nt_has_suffix(type->label, "]"));
}

/* A step matters if it is the application's, or retains enough to be the holder of the last. */
static void leave_out_detours(hop *hops, size_t count)
{
    for (size_t i = 0, distance = 0; i < count; i++, distance++) {
        if (hops[i].type->is_own || hops[i].step->retained >= hops[0].step->retained / 2)
            distance = 0;
        hops[i].is_left_out = distance > LEAD_IN;
    }
    for (size_t i = 1; i < count; i++) /* one alone is as short as the sign for it */
        hops[i].is_left_out &=
            hops[i - 1].is_left_out || (i + 1 < count && hops[i + 1].is_left_out);
}

char *nt_describe_path(const nt_heap_summary *heap, uint32_t last, bool is_whole)
{
    hop hops[NT_LONGEST_HEAP_PATH]; /* from the last to the root */
    nt_buf out = {0};
    size_t count = 0;

    for (uint32_t at = last; at; at = heap->steps[at].parent)
        if (is_whole || at == last || !is_inside_a_collection(heap, &heap->steps[at]))
            hops[count++] = (hop){&heap->steps[at], &heap->types[heap->steps[at].type]};
    if (!is_whole && count > SHORT_PATH)
        leave_out_detours(hops, count);
    while (count--) {
        const hop *at = &hops[count], *next = count ? at - 1 : NULL;

        if (!at->is_left_out)
            nt_buf_puts(&out, is_whole ? at->type->name : at->type->label);
        else if (next && next->is_left_out)
            continue;
        else
            nt_buf_puts(&out, "…");
        if (next)
            nt_buf_printf(&out, "%s%s" ARROW, *next->step->field ? "." : "", next->step->field);
    }
    return nt_buf_detach(&out);
}
