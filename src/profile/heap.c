/* A heap's summary from its events, and what has grown from one to another. */
#include "ntrace/profile/heap.h"

#include <string.h>

#define COLLECTIONS "System.Collections."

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

static bool is_short(const char *name)
{
    return strlen(name) <= NT_LONGEST_HEAP_NAME;
}

static bool is_sound(const nt_heap_summary *heap, const nt_heap_step *step)
{
    size_t depth = 1;

    if (step->parent >= NT_MAX(heap->step_count - 1, 1) || step->type >= heap->type_count ||
        step->also >= heap->facts.step_count || !is_short(step->field))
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
        is_right = is_short(own.live_type.name) && is_short(own.live_type.label);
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

bool nt_is_collection(const nt_live_type *type)
{
    return strncmp(type->name, COLLECTIONS, strlen(COLLECTIONS)) == 0;
}

/* Gives each step a number, which is the same for like paths. The caller frees the array. */
static uint32_t *number_paths(const nt_heap_summary *heap, nt_pool *names, nt_pool *paths)
{
    uint32_t *of_type = nt_alloc(heap->type_count, sizeof(*of_type));
    uint32_t *of_step = nt_alloc(heap->step_count, sizeof(*of_step));

    for (size_t i = 0; i < heap->type_count; i++)
        of_type[i] = nt_intern_text(names, heap->types[i].name);
    for (size_t i = 1; i < heap->step_count; i++) {
        uint32_t path[] = {of_step[heap->steps[i].parent], of_type[heap->steps[i].type]};

        of_step[i] = nt_intern(paths, path, sizeof(path)) + 1;
    }
    free(of_type);
    return of_step;
}

uint32_t nt_find_grown_step(const nt_heap_summary *before, const nt_heap_summary *after,
                            const char *name)
{
    nt_pool names = {0}, paths = {0};
    uint32_t *old_path = number_paths(before, &names, &paths);
    uint32_t *new_path = number_paths(after, &names, &paths), found = 0;
    uint64_t *old_bytes = nt_alloc(paths.count + (size_t)1, sizeof(*old_bytes)), most = 0;
    bool *is_below = nt_alloc(after->step_count, sizeof(*is_below));

    for (size_t i = 1; i < before->step_count; i++)
        old_bytes[old_path[i]] += before->steps[i].bytes;
    for (uint32_t i = 1; i < after->step_count; i++) {
        const nt_heap_step *step = &after->steps[i];
        uint64_t growth = step->bytes - NT_MIN(old_bytes[new_path[i]], step->bytes);

        is_below[i] = is_below[step->parent] || strcmp(after->types[step->type].name, name) == 0;
        if (is_below[i] && growth > most) {
            most = growth;
            found = i;
        }
    }
    nt_pool_free(&names);
    nt_pool_free(&paths);
    free(old_path);
    free(new_path);
    free(old_bytes);
    free(is_below);
    return found;
}
