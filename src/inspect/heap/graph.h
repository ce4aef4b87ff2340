/*
 * The objects of a heap snapshot and their references, from the runtime's events. Objects are
 * numbered in the order in which they came. Each takes 10 bytes, and each reference 4 once closed.
 */
#ifndef NT_INSPECT_HEAP_GRAPH_H
#define NT_INSPECT_HEAP_GRAPH_H

#include "ntrace/base/map.h"
#include "ntrace/nettrace/event.h"

#define NT_NO_OBJECT UINT32_MAX

/* In the order in which they are believed to be an object's holder. */
typedef enum {
    NT_ROOT_STATIC,
    NT_ROOT_TIMER,
    NT_ROOT_STATICS, /* an array that the runtime keeps them in */
    NT_ROOT_THREAD_STATIC,
    NT_ROOT_LOCAL,
    NT_ROOT_HANDLE,
    NT_ROOT_FINALIZER,
    NT_ROOT_UNKNOWN
} nt_root_kind;

typedef struct {
    uint64_t address;
    uint64_t id;     /* a static's own address, or the MethodDesc that has a local */
    uint32_t object; /* once closed; it may be NT_NO_OBJECT */
    uint32_t name;   /* a static's, in `texts`; names.c makes it that of a type of the summary */
    nt_root_kind kind;
} nt_root;

typedef struct {
    uint64_t table;
    uint64_t module; /* this and the next are 0 unless the runtime was asked for names */
    const char *name;
    uint32_t last_shape;
} nt_graph_type;

/* What like objects share. */
typedef struct {
    uint64_t size, count;
    uint32_t type;
} nt_shape;

/* {0} is empty. */
typedef struct {
    uint32_t count;  /* of objects; once closed, the next one is made up, and refers to the roots */
    uint32_t *shape; /* by object */
    uint32_t *first; /* by object: where its references begin, and those of the one before end */
    uint32_t *target; /* by reference, once closed */
    nt_shape *shapes;
    nt_graph_type *types;
    nt_root *roots;
    size_t shape_count, type_count, root_count;
    nt_pool texts;
    bool is_partial;  /* events are missing, so only `shapes` and `types` mean anything */
    bool has_garbage; /* perhaps: a collection that is not a full one may have listed them */

    /* The rest is private. */
    uint16_t *offset; /* by object, within its block */
    struct nt_block_of_objects *blocks;
    uint64_t *addresses;  /* by reference, until closed */
    uint64_t *dependents; /* pairs of a key and the value that lives as long */
    size_t block_count, address_count, dependent_count;
    size_t capacity, shape_capacity, type_capacity, root_capacity, block_capacity, address_capacity,
        dependent_capacity;
    nt_map type_numbers, shape_numbers, block_numbers;
    uint32_t next_batch[4];
} nt_graph;

void nt_graph_add(nt_graph *graph, const nt_event *event); /* it passes over other events */
void nt_graph_close(nt_graph *graph, bool has_lost_events);
void nt_graph_free(nt_graph *graph);

/* Adds a root that is not one to the GC, but a better name for what holds the object. */
void nt_graph_add_holder(nt_graph *graph, nt_root_kind kind, uint32_t object);

uint32_t nt_object_at(const nt_graph *graph, uint64_t address); /* or NT_NO_OBJECT */
uint64_t nt_address_of_object(const nt_graph *graph, uint32_t object);

static inline const nt_shape *nt_shape_of(const nt_graph *graph, uint32_t object)
{
    return &graph->shapes[graph->shape[object]];
}

#endif
