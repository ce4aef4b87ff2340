/* A heap's summary from its events, and its paths as stacks. */
#include "ntrace/profile/heap.h"

void nt_heap_summary_free(nt_heap_summary *heap)
{
    for (size_t i = 0; i < heap->type_count; i++) {
        free(heap->types[i].name);
        free(heap->types[i].label);
    }
    for (size_t i = 0; i < heap->step_count; i++)
        free(heap->steps[i].field);
    free(heap->types);
    free(heap->steps);
    *heap = (nt_heap_summary){0};
}

static bool is_sound(const nt_heap_summary *heap, const nt_heap_step *step)
{
    size_t depth = 1;

    if (step->parent >= NT_MAX(heap->step_count - 1, 1) || step->type >= heap->type_count ||
        step->also >= heap->facts.step_count)
        return false;
    for (uint32_t at = step->parent; at; at = heap->steps[at].parent)
        depth++;
    return depth <= NT_LONGEST_HEAP_PATH;
}

bool nt_heap_summary_load(nt_heap_summary *heap, nt_own_event own)
{
    const nt_heap_facts *facts = &heap->facts;
    bool is_right = true;

    if (own.kind == NT_EVENT_HEAP) {
        nt_heap_summary_free(heap);
        heap->facts = own.heap_facts;
    } else if (own.kind == NT_EVENT_LIVE_TYPE) {
        NT_APPEND(heap->types, heap->type_count, heap->type_capacity, own.live_type);
    } else {
        NT_APPEND(heap->steps, heap->step_count, heap->step_capacity, own.heap_step);
        is_right = is_sound(heap, &own.heap_step);
    }
    if (!is_right || heap->type_count > NT_MIN(facts->type_count, NT_MOST_HEAP_ROWS) ||
        heap->step_count > NT_MIN(facts->step_count, NT_MOST_HEAP_ROWS))
        nt_heap_summary_free(heap);
    return heap->step_count && heap->step_count == facts->step_count;
}

nt_origin nt_origin_of_live_type(const nt_live_type *type)
{
    if (type->is_own)
        return type->is_generated ? NT_ORIGIN_GENERATED : NT_ORIGIN_APPLICATION;
    return type->is_packages ? NT_ORIGIN_PACKAGE : NT_ORIGIN_FRAMEWORK;
}

static uint32_t frame_of_type(const nt_live_type *type, nt_frames *frames)
{
    return nt_frame_add(frames,
                        &(nt_function){type->name, type->label, "", nt_origin_of_live_type(type)});
}

nt_calls nt_calls_of_step(const nt_heap_summary *heap, uint32_t step, nt_frames *frames,
                          uint32_t room[2 * NT_LONGEST_HEAP_PATH])
{
    size_t depth = 0;

    do {
        const nt_heap_step *at = &heap->steps[step];

        room[depth++] = frame_of_type(&heap->types[at->type], frames);
        if (*at->field) {
            char *name = nt_format(".%s", at->field);

            room[depth++] = nt_frame_placeholder(frames, name);
            free(name);
        }
        step = at->parent;
    } while (step);
    return (nt_calls){room, depth};
}
