/*
 * A case is found from above, by following the waits of a framework's runners down to the user's
 * code. So a test that its framework has given up on is none, and nor is work that one left behind.
 */
#include "cases.h"

#include <string.h>

#include "awaitables.h"
#include "ntrace/base/text.h"

enum {
    WORD_SIZE = 8,
    LARGEST_ANCHOR = 16 << 10,
    MOST_CASES = 4096,
    MOST_FAILURES = 200
};

/* A step on the way down from a runner. */
typedef struct {
    uint32_t node;
    nt_runner_role role;
    bool is_timed;
    uint32_t caller; /* the nearest of the framework's nodes that runs code */
} step;

typedef struct {
    nt_look *look;
    nt_anchors *anchors;
    nt_runner_role *roles; /* by function */
    size_t role_count;
    step *steps;
    size_t count, capacity;
    bool *is_reached; /* by node */
    uint32_t test;    /* the frame that a search for one has found */
} search;

uint64_t nt_read_case_id(nt_clr *clr, nt_anchor anchor)
{
    uint8_t bytes[LARGEST_ANCHOR];

    return nt_case_id(anchor, nt_cursor_over(bytes, nt_peek_bytes(clr, anchor.address, bytes,
                                                                  (size_t)anchor.size)));
}

static nt_runner_role role_of(const search *s, uint32_t frame)
{
    uint32_t function =
        frame == NT_NO_FRAME ? UINT32_MAX : s->look->inspection->frames.items[frame].function;

    return function < s->role_count ? s->roles[function] : NT_RUNS_NOTHING_KNOWN;
}

static nt_runner_role role_within(nt_runner_role outer, nt_runner_role inner)
{
    return outer == NT_RUNS_SUITE && inner == NT_RUNS_SET_UP ? NT_RUNS_FIXTURE
           : inner                                           ? inner
                                                             : outer;
}

/* Without " (MoveNext)". The caller frees it. */
static char *name_of(const nt_function *function)
{
    return nt_strndup(function->brief,
                      strlen(function->brief) -
                          (nt_is_state_machine(function) ? strlen(NT_STATE_MACHINE) : 0));
}

/* NT_NODE_THREAD if the frame begins no case. xUnit's set-ups have no marks but their names. */
static nt_node_kind kind_of(const search *s, uint32_t frame, nt_runner_role role)
{
    const nt_function *function =
        frame == NT_NO_FRAME ? NULL : nt_function_of(&s->look->inspection->frames, frame);
    char *name;

    if (!function || function->origin != NT_ORIGIN_APPLICATION)
        return NT_NODE_THREAD;
    if (function->test)
        return NT_NODE_TEST;
    name = name_of(function);
    if (nt_has_suffix(name, "..ctor") || nt_has_suffix(name, ".InitializeAsync"))
        role = role <= NT_RUNS_CASE ? role_within(role, NT_RUNS_SET_UP) : role;
    else if (nt_has_suffix(name, ".Dispose") || nt_has_suffix(name, ".DisposeAsync"))
        role = role <= NT_RUNS_CASE ? NT_RUNS_TEAR_DOWN : role;
    free(name);
    return role == NT_RUNS_SET_UP      ? NT_NODE_SET_UP
           : role == NT_RUNS_FIXTURE   ? NT_NODE_FIXTURE
           : role == NT_RUNS_TEAR_DOWN ? NT_NODE_TEAR_DOWN
                                       : NT_NODE_THREAD;
}

/* A state machine keeps its method's parameters in fields with plain names. */
static bool has_parameters(const search *s, step at, const nt_function *function)
{
    nt_clr *clr = s->look->clr;
    nt_instance machine = nt_machine_in(clr, s->look->inspection->nodes[at.node].id);
    size_t count;
    const nt_clr_field *fields = nt_type_fields(clr, machine.type, &count);

    if (!nt_is_state_machine(function))
        return !nt_has_suffix(function->name, "()");
    while (count && *fields[count - 1].name == '<')
        count--;
    return count;
}

static void add_case(search *s, step at, nt_node node, uint32_t frame, nt_anchor anchor)
{
    nt_inspection *inspection = s->look->inspection;
    const nt_function *function = nt_function_of(&inspection->frames, frame);
    char *name = function->test ? nt_strdup(function->test) : name_of(function);

    node.flags = at.is_timed ? NT_IS_TIMED : 0;
    node.label = name;
    node.count = has_parameters(s, at, function);
    node.stack = (nt_calls){&frame, 1};
    if (s->anchors->count < MOST_CASES) {
        nt_edge_add(inspection, nt_node_add(inspection, node), at.node);
        NT_APPEND(s->anchors->items, s->anchors->count, s->anchors->capacity,
                  (struct nt_anchored_case){node.id, anchor});
    }
    free(name);
}

/* The frames of its callers are at rest, and hold objects that were made for this very case. */
static void add_thread_case(search *s, step at, nt_node_kind kind, const nt_thread_view *view,
                            size_t call, uint32_t frame)
{
    nt_cursor stack = nt_cursor_over(view->stack.data, view->stack.length);
    nt_anchor anchor = {view->frames[call + 1].sp};

    nt_take(&stack, anchor.address - view->frames[0].sp);
    anchor.size = NT_MIN(view->frames[view->depth - 1].sp - anchor.address, LARGEST_ANCHOR);
    add_case(s, at,
             (nt_node){kind, .id = nt_case_id(anchor, nt_take_cursor(&stack, (size_t)anchor.size))},
             frame, anchor);
}

/* A task points at what waits for it until it ends. A call of runtime-async points at its caller.
 */
static void add_task_case(search *s, step at, nt_node_kind kind, uint32_t frame)
{
    nt_clr *clr = s->look->clr;
    nt_instance task = nt_instance_at(clr, s->look->inspection->nodes[at.node].id);
    const nt_clr_field *link = nt_type_field(clr, task.type, "m_continuationObject");
    nt_anchor anchor;
    uint64_t word;

    link = link ? link : nt_type_field(clr, task.type, "Next");
    if (!link)
        return;
    anchor = (nt_anchor){task.fields + link->offset, WORD_SIZE,
                         nt_heap_era_of(&s->look->heap, task.fields)};
    word = nt_peek_word(clr, anchor.address);
    add_case(s, at, (nt_node){kind, .id = nt_case_id(anchor, nt_cursor_over(&word, sizeof(word)))},
             frame, anchor);
}

/* A test that only returns a task has no frame. The framework still has its MethodInfo at hand. */

static bool visit_method(void *context, uint64_t object, const nt_type *type)
{
    search *s = context;
    nt_clr *clr = s->look->clr;
    nt_frames *frames = &s->look->inspection->frames;
    const char *name = nt_type_definition(clr, type);

    if (s->test == NT_NO_FRAME && strcmp(name, "System.Reflection.RuntimeMethodInfo") == 0) {
        uint32_t frame = nt_frame_of_handle(clr, frames, nt_read_field(clr, object, "m_handle"));

        s->test = frame != NT_NO_FRAME && nt_function_of(frames, frame)->test ? frame : NT_NO_FRAME;
    }
    /* Lists and parents would lead to other tests. */
    return s->test == NT_NO_FRAME && !type->element_size &&
           (!nt_skip_prefix(name, "System.") || nt_type_is(clr, type, "System.Delegate") ||
            nt_type_field(clr, type, "StateMachine"));
}

static uint64_t judge_method(void *context, uint64_t word)
{
    search *s = context;

    s->test = NT_NO_FRAME;
    nt_visit_nearby(s->look->clr, word, visit_method, s);
    return (uint32_t)(s->test + 1);
}

static const nt_seen_thread *thread_of(const search *s, uint32_t n)
{
    const nt_node *node = &s->look->inspection->nodes[n];

    return node->kind == NT_NODE_THREAD ? nt_find_thread(s->look, NT_BY_SYSTEM_ID, node->id) : NULL;
}

static size_t innermost_runner(const search *s, const nt_seen_thread *thread)
{
    size_t call = 0;

    while (call < thread->view->depth && !role_of(s, thread->frames[call]))
        call++;
    return call;
}

static uint32_t test_of(search *s, uint32_t caller)
{
    const nt_seen_thread *thread = thread_of(s, caller);

    if (!thread)
        return (uint32_t)judge_method(s, s->look->inspection->nodes[caller].id) - 1;
    return (uint32_t)nt_find_in_calls(thread, 0,
                                      NT_MIN(innermost_runner(s, thread), thread->view->depth - 1),
                                      judge_method, s) -
           1;
}

/* Each of these returns whether the search has ended there. */

static bool search_thread(search *s, step *at, const nt_seen_thread *thread)
{
    size_t depth = thread->view->depth, runner = innermost_runner(s, thread);

    for (size_t call = depth; call--;) {
        nt_node_kind kind;

        at->role = role_within(at->role, role_of(s, thread->frames[call]));
        kind = call < runner && call + 1 < depth ? kind_of(s, thread->frames[call], at->role)
                                                 : NT_NODE_THREAD;
        if (kind != NT_NODE_THREAD) {
            add_thread_case(s, *at, kind, thread->view, call, thread->frames[call]);
            return true;
        }
    }
    at->is_timed |= thread->view->wait.is_timed;
    at->caller = runner < depth ? at->node : at->caller;
    return false;
}

static bool search_task(search *s, step *at)
{
    const nt_inspection *inspection = s->look->inspection;
    const nt_node *node = &inspection->nodes[at->node];
    uint32_t frame = node->stack.depth ? node->stack.frames[0] : NT_NO_FRAME;
    nt_node_kind kind = kind_of(s, frame, at->role);
    bool is_foreign = frame != NT_NO_FRAME &&
                      nt_function_of(&inspection->frames, frame)->origin >= NT_ORIGIN_PACKAGE;

    at->role = role_within(at->role, role_of(s, frame));
    at->is_timed |= node->kind == NT_NODE_ANY || (node->flags & NT_IS_TIMED && node->edge_count);
    if (kind != NT_NODE_THREAD)
        add_task_case(s, *at, kind, frame);
    else if (node->kind == NT_NODE_AWAIT && !is_foreign && at->role == NT_RUNS_CASE)
        at->caller = at->node;
    return kind != NT_NODE_THREAD;
}

static bool only_passes_on(const nt_node *node)
{
    return node->kind == NT_NODE_THREAD || node->kind == NT_NODE_AWAIT ||
           node->kind == NT_NODE_TASK || node->kind == NT_NODE_ALL || node->kind == NT_NODE_ANY ||
           node->kind == NT_NODE_JOIN || node->kind == NT_NODE_PROMISE;
}

static void reach(search *s, step next)
{
    if (!s->is_reached[next.node] && only_passes_on(&s->look->inspection->nodes[next.node])) {
        s->is_reached[next.node] = true;
        NT_APPEND(s->steps, s->count, s->capacity, next);
    }
}

/* Returns whether it has found a case. `nameless` gets the first step into other code. */
static bool search_from(search *s, uint32_t runner, step *nameless)
{
    const nt_inspection *inspection = s->look->inspection;
    size_t before = s->anchors->count;

    s->count = 0;
    reach(s, (step){runner, .caller = runner});
    for (size_t i = 0; i < s->count; i++) {
        step at = s->steps[i];
        const nt_seen_thread *thread = thread_of(s, at.node);

        if (thread ? search_thread(s, &at, thread) : search_task(s, &at))
            continue;
        if (!nameless->role && at.role == NT_RUNS_CASE &&
            inspection->nodes[at.node].kind == NT_NODE_AWAIT && at.caller != at.node)
            *nameless = at;
        for (size_t k = 0; k < inspection->nodes[at.node].edge_count; k++)
            reach(s, (step){inspection->nodes[at.node].edges[k], at.role, at.is_timed, at.caller});
    }
    return s->anchors->count > before;
}

static nt_runner_role innermost_role(const search *s, const nt_node *node)
{
    for (size_t i = 0; i < node->stack.depth; i++)
        if (role_of(s, node->stack.frames[i]))
            return role_of(s, node->stack.frames[i]);
    return NT_RUNS_NOTHING_KNOWN;
}

/* The runners of single cases go first, so that each search is of one case. */
static void search_all(search *s, size_t count, bool of_suites)
{
    for (uint32_t n = 0; n < count; n++) {
        nt_runner_role role = innermost_role(s, &s->look->inspection->nodes[n]);
        step nameless = {0};
        uint32_t test;

        if (!role || (role == NT_RUNS_SUITE) != of_suites || search_from(s, n, &nameless) ||
            !nameless.role)
            continue;
        test = test_of(s, nameless.caller);
        if (test != NT_NO_FRAME)
            add_task_case(s, nameless, NT_NODE_TEST, test);
    }
}

/* An exception has left the user's code if its trace goes on beyond that. */
static void add_failures(nt_look *look)
{
    const nt_frames *frames = &look->inspection->frames;
    nt_addresses all = {0};
    size_t added = 0;

    nt_heap_instances(&look->heap, look->clr, "System.Exception", &all);
    for (size_t i = 0; i < all.count && added < MOST_FAILURES; i++) {
        uint32_t calls[NT_DEEPEST_TRACE];
        nt_calls stack = {calls, nt_stack_of_exception(look, all.items[i], calls)};
        const nt_type *type = nt_type_of(look->clr, all.items[i]);

        if (!stack.depth || nt_is_application(frames, calls[stack.depth - 1]) ||
            !nt_is_application(frames, calls[nt_telling_call(frames, stack)]) ||
            !nt_fails_test(nt_type_definition(look->clr, type)))
            continue;
        nt_node_add(look->inspection, (nt_node){NT_NODE_FAILURE, .id = all.items[i],
                                                .label = nt_type_label(look->clr, type), stack});
        added++;
    }
    free(all.items);
}

void nt_read_cases(nt_look *look, nt_anchors *anchors)
{
    const nt_frames *frames = &look->inspection->frames;
    size_t count = look->inspection->count;
    search s = {look, anchors, nt_alloc(frames->function_count, sizeof(*s.roles)),
                frames->function_count};
    bool has_runner = false;

    for (size_t i = 0; i < s.role_count; i++) {
        if (frames->functions[i].origin == NT_ORIGIN_FRAMEWORK)
            s.roles[i] = nt_runner_role_of(frames->functions[i].module, frames->functions[i].brief);
        has_runner |= nt_is_test_module(frames->functions[i].module);
    }
    if (has_runner) {
        s.is_reached = nt_alloc(count, sizeof(*s.is_reached));
        search_all(&s, count, false);
        search_all(&s, count, true);
        add_failures(look);
    }
    free(s.roles);
    free(s.steps);
    free(s.is_reached);
}
