/* One look at a process, while its wait graph is being read. */
#ifndef NT_INSPECT_LOOK_H
#define NT_INSPECT_LOOK_H

#include "../outside.h"
#include "heap.h"

typedef struct {
    const nt_thread_view *view;
    uint32_t *frames; /* one for each of the view's; NT_NO_FRAME for code without a name */
    uint32_t node;
    uint64_t record;     /* the runtime's, if it knows the thread */
    uint64_t object;     /* the Thread, if there is one */
    bool is_cooperative; /* the runtime cannot be suspended until it stops */
} nt_seen_thread;

/* Threads are known by each of these. */
typedef enum {
    NT_BY_SYSTEM_ID,
    NT_BY_MANAGED_ID,
    NT_BY_ADDRESS, /* of its record, its object, or the event that its end sets */
    NT_THREAD_KEYS
} nt_thread_key;

typedef struct {
    nt_clr *clr;
    nt_inspection *inspection;
    nt_outside *outside;
    nt_heap heap;

    nt_seen_thread *threads;
    size_t thread_count;
    nt_map thread_numbers[NT_THREAD_KEYS]; /* to the index + 1 */
    nt_map ended_threads;                  /* to the node + 1 */

    nt_map nodes; /* the address of a lock, an event or a task to its node + 1 */
} nt_look;

/* Takes the threads in, and gives each its node. */
void nt_look_at_threads(nt_look *look, const nt_thread_view *views, size_t count);
void nt_look_free(nt_look *look);

const nt_seen_thread *nt_find_thread(const nt_look *look, nt_thread_key key, uint64_t value);

/* The node of a lock's holder, which may have ended. NT_NO_NODE for an id of 0. */
uint32_t nt_node_of_holder(nt_look *look, nt_thread_key key, uint64_t id);

/* The node that is kept under `address`, or NT_NO_NODE. */
static inline uint32_t nt_known_node(const nt_look *look, uint64_t address)
{
    return (uint32_t)nt_map_get(&look->nodes, address) - 1;
}

/* Likewise, but first adds `node` there if there is none, with an edge to `target`. */
uint32_t nt_node_at(nt_look *look, uint64_t address, nt_node node, uint32_t target);

/* A turn on the thread pool. */
static inline uint32_t nt_node_of_pool(nt_look *look)
{
    return nt_node_at(look, NT_NODE_POOL, (nt_node){NT_NODE_POOL}, NT_NO_NODE);
}

enum {
    NT_DEEPEST_TRACE = 64
};

/* Fills `calls` with an exception's stack, from where it was thrown, and returns its depth. */
size_t nt_stack_of_exception(nt_look *look, uint64_t exception, uint32_t calls[NT_DEEPEST_TRACE]);

/* NULL for code without a name. */
const nt_function *nt_function_in(const nt_look *look, const nt_seen_thread *thread, size_t frame);

/*
 * Finds what the calls from `first` to `last` of a thread's stack are working on. `judge` turns
 * each word that they hold into what it stands for, or into 0. A stack also has stale words, so
 * the result is 0 unless all agree; but a register that one of these calls has set outranks them.
 */
typedef uint64_t nt_word_judge(void *context, uint64_t word);
uint64_t nt_find_in_calls(const nt_seen_thread *thread, size_t first, size_t last,
                          nt_word_judge *judge, void *context);

#endif
