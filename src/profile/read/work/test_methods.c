#include "test_methods.h"

typedef struct {
    uint64_t compiled;    /* NT_NEVER if it is not known */
    uint64_t first, last; /* that it was seen, in any way */
    bool is_async;
    bool is_running;
    nt_test longest; /* of its stays on one thread */
} test_method;

typedef struct {
    const nt_analysis *analysis;
    const nt_frames *frames;
    bool is_over; /* whatever the last samples show, no test was still running */
    nt_tests tests;
    test_method *methods; /* by the number of the name */
    size_t capacity;
} finder;

/* The result lasts until the next call. */
static test_method *method_named(finder *f, const char *name)
{
    size_t known = f->tests.names.count;
    uint32_t number = nt_intern_text(&f->tests.names, name);

    if (number == known) {
        NT_GROW(f->methods, known + 1, f->capacity);
        f->methods[number] = (test_method){.compiled = NT_NEVER, .first = NT_NEVER};
        f->methods[number].longest.name = nt_pool_text(&f->tests.names, number);
    }
    return &f->methods[number];
}

static test_method *note_seen(finder *f, const nt_function *body, uint64_t first, uint64_t last)
{
    test_method *method = method_named(f, body->test);

    method->is_async |= nt_is_state_machine(body);
    method->first = NT_MIN(method->first, first);
    method->last = NT_MAX(method->last, last);
    return method;
}

static void add_compilations(finder *f, const nt_annotations *annotations,
                             const nt_trace_header *header)
{
    for (size_t i = 0; i < annotations->test_count; i++) {
        const nt_test_body *body = &annotations->tests[i];
        uint64_t time = body->compiled ? nt_trace_time(header, body->compiled) : NT_NEVER;
        char *name = nt_test_name(body);

        if (time == NT_NEVER || time <= f->analysis->profile.window.to) {
            test_method *method = method_named(f, name);

            method->compiled = NT_MIN(method->compiled, time);
        }
        free(name);
    }
}

/* A test may call another, so the outermost counts. */
static const nt_function *test_in(const finder *f, nt_calls stack)
{
    size_t own = nt_own_calls(f->frames, stack).depth;

    for (size_t at = stack.depth; at--;) {
        const nt_function *function = nt_function_of(f->frames, stack.frames[at]);

        if (function->test && (at < own || !nt_is_state_machine(function)))
            return function;
    }
    return NULL;
}

static void add_running(finder *f, test_method *method, nt_test test)
{
    if (f->is_over)
        return;
    method->is_running = true;
    nt_test_list_add(&f->tests.running, test);
}

/* Finds each series of steps in one test. It may have begun since the step before the series. */
static void add_thread(finder *f, const nt_thread_state *seen)
{
    const char *current = NULL;
    uint64_t start = 0, previous = 0;

    for (size_t i = 0; i <= seen->trail_count; i++) {
        nt_stack_span step = nt_trail_at(seen, i);
        const nt_function *body = test_in(f, step.stack);

        if (body) {
            test_method *method = note_seen(f, body, step.first, step.last);
            bool is_first_call = method->compiled >= previous && method->compiled < step.first;
            nt_test test = {method->longest.name};

            if (body->test != current)
                start = is_first_call ? method->compiled : step.first;
            test.start = NT_MIN(start, step.last);
            test.duration = step.last - test.start;
            if (test.duration > method->longest.duration)
                method->longest = test;
            test.thread = seen;
            if (i == seen->trail_count && seen->at_end)
                add_running(f, method, test);
        }
        current = body ? body->test : NULL;
        previous = step.last;
    }
}

/* The runner began to wait for this very case when it first suspended. */
static uint64_t start_of_case(const finder *f, const nt_map *awaited_since,
                              const nt_pending_await *await, const test_method *method)
{
    const nt_last_seen *last_seen = &f->analysis->last_seen;
    uint64_t since = await->waiter ? nt_map_get(awaited_since, await->waiter) : 0;

    for (size_t i = 0; i < last_seen->count && !since && await->waiter; i++)
        if (last_seen->threads[i].task == await->waiter)
            since = last_seen->threads[i].task_since;
    return NT_MIN(since ? since : method->first, await->since);
}

static void add_awaits(finder *f)
{
    const nt_await_stats *awaits = &f->analysis->stats.awaits;
    uint64_t end = f->analysis->profile.window.to;
    nt_map awaited_since = {0};

    for (size_t i = 0; i < awaits->place_count; i++) {
        const nt_await_place *place = &awaits->places[i];
        const nt_function *body = nt_function_of(f->frames, place->frame);

        if (body->test)
            note_seen(f, body, place->first, place->last);
    }
    for (size_t i = 0; i < awaits->pending; i++)
        *nt_map_at(&awaited_since, awaits->open[i].task) = awaits->open[i].since;
    for (const nt_pending_await *await = awaits->open;
         await && await < awaits->open + awaits->pending; await++) {
        const nt_function *body = nt_function_of(f->frames, await->place->frame);
        test_method *method = body->test ? method_named(f, body->test) : NULL;
        uint64_t start = method ? start_of_case(f, &awaited_since, await, method) : 0;

        if (method)
            add_running(f, method,
                        (nt_test){method->longest.name, start, end - start, NULL, await});
    }
    nt_map_free(&awaited_since);
}

/* An await that began after a thread's last sample is later news of the test than that is. */
static void drop_stale(nt_test_list *running)
{
    nt_map awaited = {0};
    size_t kept = 0;

    for (size_t i = 0; i < running->count; i++)
        if (running->items[i].await)
            *nt_map_at(&awaited, (uintptr_t)running->items[i].name) =
                running->items[i].await->since;
    for (size_t i = 0; i < running->count; i++) {
        const nt_test *test = &running->items[i];

        if (!test->thread || nt_map_get(&awaited, (uintptr_t)test->name) <= test->thread->time)
            running->items[kept++] = *test;
    }
    running->count = kept;
    nt_map_free(&awaited);
}

static void list_ended(finder *f)
{
    for (size_t i = 0; i < f->tests.names.count; i++) {
        test_method *method = &f->methods[i];

        if (method->is_async) {
            method->longest.start = NT_MIN(method->compiled, method->first);
            method->longest.duration = method->last - method->longest.start;
        }
        if (!method->is_running && method->longest.duration &&
            method->last >= f->analysis->profile.window.from)
            nt_test_list_add(&f->tests.slowest, method->longest);
    }
}

nt_tests nt_find_test_methods(const nt_analysis *analysis, const nt_methods *methods,
                              const nt_trace_header *header)
{
    const nt_annotations *annotations = nt_methods_annotations(methods);
    const nt_last_moments *moments = &analysis->last_moments;
    finder f = {analysis, &analysis->profile.frames, moments->exited || moments->tests_ended};

    if (!annotations->test_count)
        return f.tests;
    add_compilations(&f, annotations, header);
    for (size_t i = 0; i < analysis->last_seen.count; i++)
        add_thread(&f, &analysis->last_seen.threads[i]);
    add_awaits(&f);
    drop_stale(&f.tests.running);
    list_ended(&f);
    f.tests.begun = f.tests.names.count;
    f.tests.source = f.tests.begun ? NT_TESTS_BY_STACKS : NT_TESTS_NONE;
    free(f.methods);
    return f.tests;
}
