#include "tasks.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "sources.h"

#define TASKS "System.Threading.Tasks."

enum {
    MOST_WRAPPERS = 6, /* between a task and what waits for it */
    MOST_CONTINUATIONS = 1 << 20,
    MOST_FAULTS = 100,
    CALLS_TO_BOX = 4 /* from a state machine's MoveNext to its box's */
};

/* A continuation leads through one of these fields to the next wrapper, or to what waits. */
static uint64_t unwrap(nt_clr *clr, uint64_t continuation)
{
    static const char *const names[] = {"RuntimeAsyncTask", "m_task", "m_action", "_target",
                                        "_continuation"};
    const nt_type *type = nt_type_of(clr, continuation);

    for (size_t i = 0; type && i < NT_COUNT(names); i++)
        if (nt_type_field(clr, type, names[i]))
            return nt_read_field(clr, continuation, names[i]);
    return 0;
}

static void link_continuation(nt_awaitables *self, uint64_t task, uint64_t waiter)
{
    nt_look *look = self->look;
    nt_clr *clr = look->clr;
    uint32_t from = NT_NO_NODE, to = nt_known_node(look, task);

    for (int i = 0; waiter && from == NT_NO_NODE && i < MOST_WRAPPERS; i++) {
        from = (uint32_t)nt_map_get(&self->innermost, waiter) - 1;
        from = from != NT_NO_NODE ? from : nt_known_node(look, waiter);
        if (from != NT_NO_NODE || nt_object_is(clr, waiter, TASKS "Task"))
            break;
        if (nt_object_is(clr, waiter, TASKS "Task+SetOnInvokeMres"))
            *nt_map_at(&look->nodes, waiter) = (uint32_t)(to + 1);
        else if (nt_object_is(clr, waiter, TASKS "Task+SetOnCountdownMres"))
            from = nt_node_at(look, waiter, (nt_node){NT_NODE_ALL}, NT_NO_NODE);
        else if (nt_type_field(clr, nt_type_of(clr, waiter), "StateMachine")) /* a pooled box */
            from = nt_node_of_awaitable(self, waiter);
        waiter = unwrap(clr, waiter);
    }
    /* An await has one edge. */
    if (from != NT_NO_NODE && (look->inspection->nodes[from].kind != NT_NODE_AWAIT ||
                               !look->inspection->nodes[from].edge_count))
        nt_edge_add(look->inspection, from, to);
}

/* WhenAll and its like keep no list of their parts, but each part knows who waits for it. */
static void link_continuations(nt_awaitables *self, uint64_t task, size_t *budget)
{
    nt_clr *clr = self->look->clr;
    uint64_t one = nt_read_field(clr, task, "m_continuationObject");
    uint64_t several = nt_read_field(clr, one, "_items");

    if (!several)
        link_continuation(self, task, one);
    for (uint32_t i = 0; i < nt_array_length(clr, several) && *budget; i++, --*budget)
        link_continuation(self, task, nt_array_item(clr, several, i));
}

/* Following a lead may add others. Those that led nowhere are kept in `ready`, by their object. */
static void follow_leads(nt_awaitables *self, nt_map *ready)
{
    nt_inspection *inspection = self->look->inspection;

    for (size_t i = 0; i < self->lead_count; i++) {
        nt_lead lead = self->leads[i];

        if (!inspection->nodes[lead.node].edge_count)
            nt_edge_add(inspection, lead.node, nt_node_of_awaitable(self, lead.object));
        if (!inspection->nodes[lead.node].edge_count)
            *nt_map_at(ready, inspection->nodes[lead.node].id) = lead.node + 1;
    }
}

/* Work that runs is found in the frames that run it. */

typedef struct {
    nt_awaitables *awaitables;
    uint32_t function; /* of the state machine; NT_NO_FRAME for a task that runs a delegate */
    nt_map runners;    /* a node to that of its thread + 1, or DISPUTED */
    uint32_t thread;
} runner_search;

#define DISPUTED UINT64_MAX

static uint64_t judge_work(void *context, uint64_t word)
{
    const runner_search *search = context;
    const nt_inspection *inspection = search->awaitables->look->inspection;
    uint64_t number = nt_map_get(&search->awaitables->running, word);
    const nt_calls *stack = number ? &inspection->nodes[number - 1].stack : NULL;

    if (!stack || nt_map_get(&search->runners, number) == search->thread + 1)
        return 0;
    return (stack->depth ? inspection->frames.items[stack->frames[0]].function : NT_NO_FRAME) ==
                   search->function
               ? number
               : 0;
}

/* From the root inwards, so that a task is taken before those that it runs can be misled by it. */
static void find_work(runner_search *search, const nt_seen_thread *thread)
{
    const nt_look *look = search->awaitables->look;
    size_t depth = thread->view->depth;

    search->thread = thread->node;
    for (size_t i = depth; i--;) {
        const nt_function *function = nt_function_in(look, thread, i);
        bool is_machine = function && nt_is_state_machine(function);
        uint64_t number, *runner;

        if (!is_machine && !(function && function->roles & NT_ROLE_RUNS_TASK))
            continue;
        search->function =
            is_machine ? look->inspection->frames.items[thread->frames[i]].function : NT_NO_FRAME;
        number = nt_find_in_calls(thread, i, is_machine ? NT_MIN(i + CALLS_TO_BOX, depth - 1) : i,
                                  judge_work, search);
        runner = nt_map_at(&search->runners, number);
        *runner = *runner || !number ? DISPUTED : thread->node + 1;
    }
}

static void link_runners(nt_awaitables *self)
{
    runner_search search = {self};
    size_t position = 0;

    for (size_t i = 0; self->running.count && i < self->look->thread_count; i++)
        find_work(&search, &self->look->threads[i]);
    for (const nt_map_entry *entry; (entry = nt_map_next(&search.runners, &position)) != NULL;)
        if (entry->value != DISPUTED)
            nt_edge_add(self->look->inspection, (uint32_t)entry->key - 1,
                        (uint32_t)entry->value - 1);
    nt_map_free(&search.runners);
}

/* Work that is ready to run is found in the queue that holds it. */

typedef struct {
    nt_awaitables *awaitables;
    const nt_map *ready;
    const nt_seen_thread *thread; /* whose context is searched; NULL for the pool */
    uint64_t context;
} queue_search;

static void link_queue(queue_search *search, uint32_t work)
{
    nt_look *look = search->awaitables->look;
    const nt_node *node = &look->inspection->nodes[work];
    uint32_t queue;

    if (node->edge_count)
        queue = node->edges[0];
    else if (!search->thread)
        queue = nt_node_of_pool(look);
    else
        queue = nt_node_at(look, search->context,
                           (nt_node){NT_NODE_CONTEXT, NT_IS_NEEDS_ONE,
                                     .label = nt_object_label(look->clr, search->context)},
                           NT_NO_NODE);
    nt_edge_add(look->inspection, work, queue);
    if (search->thread && look->inspection->nodes[queue].kind == NT_NODE_CONTEXT)
        nt_edge_add(look->inspection, queue, search->thread->node);
}

/* Some contexts wrap what they are given in a task of their own. */
static bool is_queued_call(nt_clr *clr, uint64_t task)
{
    return (nt_read_field(clr, task, "m_stateFlags") &
            (NT_TASK_STARTED | NT_TASK_INVOKED | NT_TASK_ENDED)) == NT_TASK_STARTED;
}

static bool visit_queued(void *context, uint64_t object, const nt_type *type)
{
    queue_search *search = context;
    nt_look *look = search->awaitables->look;
    uint64_t inner = nt_map_get(&search->awaitables->innermost, object);
    uint64_t number =
        nt_map_get(search->ready, inner ? look->inspection->nodes[inner - 1].id : object);

    if (number)
        link_queue(search, (uint32_t)number - 1);
    return !number && !nt_find_thread(look, NT_BY_ADDRESS, object) &&
           (!nt_type_is(look->clr, type, TASKS "Task") || is_queued_call(look->clr, object)) &&
           !nt_type_is(look->clr, type, "System.Threading.ExecutionContext");
}

static void link_queues(nt_awaitables *self, const nt_map *ready)
{
    nt_look *look = self->look;
    queue_search search = {self, ready};
    nt_addresses queues = {0};

    nt_heap_instances(&look->heap, look->clr, "System.Threading.ThreadPoolWorkQueue", &queues);
    nt_heap_instances(&look->heap, look->clr,
                      "System.Threading.ThreadPoolWorkQueue+WorkStealingQueue", &queues);
    for (size_t i = 0; i < queues.count; i++)
        nt_visit_nearby(look->clr, queues.items[i], visit_queued, &search);
    free(queues.items);
    for (size_t i = 0; i < look->thread_count; i++) {
        search.thread = &look->threads[i];
        search.context = nt_read_field(look->clr, search.thread->object, "_synchronizationContext");
        if (search.context)
            nt_visit_nearby(look->clr, search.context, visit_queued, &search);
    }
}

/* Only a fault in which the user's code had a part is of interest. */
static bool add_fault(nt_look *look, uint64_t task)
{
    nt_clr *clr = look->clr;
    nt_frames *frames = &look->inspection->frames;
    uint64_t holder = nt_read_field(clr, task, "m_contingentProperties.m_exceptionsHolder");
    uint64_t all = nt_read_field(clr, holder, "m_faultExceptions._items");
    uint64_t exception = nt_read_field(clr, nt_array_item(clr, all, 0), "_exception");
    uint32_t calls[NT_DEEPEST_TRACE];
    nt_calls stack = {calls, nt_read_field(clr, holder, "m_isHandled")
                                 ? 0
                                 : nt_stack_of_exception(look, exception, calls)};

    if (!stack.depth || !nt_is_application(frames, calls[nt_telling_call(frames, stack)]))
        return false;
    nt_node_add(look->inspection, (nt_node){NT_NODE_FAULT, .id = task,
                                            .label = nt_object_label(clr, exception), stack});
    return true;
}

/* A thread that blocks on a task's AsyncWaitHandle waits for that task. */
static void add_pending(nt_awaitables *self, uint64_t task)
{
    nt_clr *clr = self->look->clr;
    uint64_t event =
        nt_read_field(clr, task, "m_contingentProperties.m_completionEvent.m_eventObj");
    uint32_t node;

    if (!event && !nt_read_field(clr, task, "m_continuationObject") &&
        !nt_object_is(clr, task, NT_STATE_MACHINE_BOX) &&
        !nt_object_is(clr, task, NT_RUNTIME_ASYNC_TASK))
        return;
    node = nt_node_of_awaitable(self, task);
    if (event)
        *nt_map_at(&self->look->nodes, event) = (uint32_t)(node + 1);
}

void nt_read_tasks(nt_look *look)
{
    const nt_addresses *tasks = &look->heap.tasks;
    nt_awaitables self = {look};
    size_t budget = MOST_CONTINUATIONS, faults = 0;
    nt_map ready = {0};

    nt_read_sources(&self);
    for (size_t i = 0; i < tasks->count; i++) {
        if (nt_read_field(look->clr, tasks->items[i], "m_stateFlags") & NT_TASK_FAULTED)
            faults += faults < MOST_FAULTS && add_fault(look, tasks->items[i]);
        else
            add_pending(&self, tasks->items[i]);
    }
    for (size_t i = 0; i < tasks->count; i++)
        if (nt_known_node(look, tasks->items[i]) != NT_NO_NODE)
            link_continuations(&self, tasks->items[i], &budget);
    follow_leads(&self, &ready);
    link_runners(&self);
    if (ready.count)
        link_queues(&self, &ready);
    nt_link_completers(&self);
    nt_map_free(&ready);
    nt_awaitables_free(&self);
}
