/*
 * The collector of nt_tests. xUnit sends an event when a test starts and when it ends. The other
 * frameworks send none, so there a test shows only as its method: when that is first compiled, on
 * stacks, and in awaits.
 */
#include <string.h>

#include "../collector.h"
#include "ntrace/nettrace/test_events.h"
#include "ntrace/profile/analysis.h"

/* Tests as their methods show them: in first compilations, on stacks and in awaits. */

static void add_to_list(nt_test_list *list, nt_test test)
{
    NT_APPEND(list->items, list->count, list->capacity, test);
}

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
    add_to_list(&f->tests.running, test);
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
            add_to_list(&f->tests.slowest, method->longest);
    }
}

/* The lists are in no order. The caller frees the result with nt_tests_free(). */
static nt_tests find_test_methods(const nt_analysis *analysis, const nt_methods *methods,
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

/* The longest run of the tests of one name, of those that have ended. */
typedef struct {
    uint64_t start, duration;
} longest_run;

typedef struct {
    nt_pass *pass;
    nt_test_events events;
    longest_run *longest; /* by the number of the name */
    size_t capacity;
} test_logs;

static void add(void *self, const nt_event *event, uint64_t time)
{
    test_logs *logs = self;
    size_t known = logs->events.names.count;
    uint32_t number = nt_test_events_add(&logs->events, event, time);
    const nt_test_log *log;

    if (number == NT_NOT_INTERNED)
        return;
    NT_GROW(logs->longest, logs->events.names.count, logs->capacity);
    memset(logs->longest + known, 0, (logs->events.names.count - known) * sizeof(longest_run));
    log = &logs->events.logs[number];
    if (log->starts == log->stops && log->stop > log->start + logs->longest[number].duration &&
        log->stop >= logs->pass->analysis->profile.window.from)
        logs->longest[number] = (longest_run){log->start, log->stop - log->start};
}

/* Takes the test's place from one of the running `methods`, which is then used up. */
static void find_place(const nt_analysis *analysis, nt_test *test, const nt_test_log *log,
                       nt_test_list *methods, bool by_name)
{
    for (size_t i = 0; i < methods->count && !test->thread && !test->await; i++) {
        const nt_test *method = &methods->items[i];
        const nt_thread_state *seen = method->thread;

        if (seen && seen->time < test->start)
            continue;
        if (by_name ? nt_is_of_test(test->name, method->name)
                    : seen && nt_thread_id(analysis, seen) == log->thread) {
            test->thread = seen;
            test->await = method->await;
            methods->items[i] = methods->items[--methods->count];
        }
    }
}

/* A test whose name is not its method's may still be on its first thread, or be the only one. */
static void find_places(test_logs *logs, const uint32_t *numbers, nt_test_list *methods)
{
    nt_test_list *running = &logs->pass->analysis->tests.running;
    nt_test *unplaced = NULL;
    size_t unplaced_count = 0;

    for (size_t i = 0; i < running->count; i++)
        find_place(logs->pass->analysis, &running->items[i], NULL, methods, true);
    for (size_t i = 0; i < running->count; i++) {
        nt_test *test = &running->items[i];

        find_place(logs->pass->analysis, test, &logs->events.logs[numbers[i]], methods, false);
        if (!test->thread && !test->await) {
            unplaced = test;
            unplaced_count++;
        }
    }
    if (unplaced_count == 1 && methods->count == 1 && methods->items->await &&
        methods->items->start >= unplaced->start)
        unplaced->await = methods->items->await;
}

/* If events were dropped, a test that is nowhere to be found has more likely ended. */
static void drop_unplaced(nt_test_list *running)
{
    size_t kept = 0;

    for (size_t i = 0; i < running->count; i++)
        if (running->items[i].thread || running->items[i].await)
            running->items[kept++] = running->items[i];
    running->count = kept;
}

static void list_by_events(test_logs *logs, nt_test_list *methods)
{
    nt_analysis *analysis = logs->pass->analysis;
    nt_tests *tests = &analysis->tests;
    uint64_t from = analysis->profile.window.from, end = analysis->profile.window.to;
    uint32_t *numbers = nt_alloc(logs->events.names.count, sizeof(*numbers));

    tests->source = NT_TESTS_BY_EVENTS;
    for (uint32_t i = 0; i < logs->events.names.count; i++) {
        const char *name = nt_test_events_name(&logs->events, i);
        const nt_test_log *log = &logs->events.logs[i];
        longest_run longest = logs->longest[i];

        tests->begun += log->starts;
        if (log->starts && !log->stops && log->case_stop > NT_MAX(log->start, from))
            longest = (longest_run){log->start, log->case_stop - log->start};
        if (nt_test_is_running(&logs->events, i)) {
            numbers[tests->running.count] = i;
            add_to_list(&tests->running,
                        (nt_test){name, log->start, end - NT_MIN(log->start, end)});
        }
        if (longest.duration)
            add_to_list(&tests->slowest, (nt_test){name, longest.start, longest.duration});
    }
    find_places(logs, numbers, methods);
    if (nt_has_holes(&analysis->reading))
        drop_unplaced(&tests->running);
    free(numbers);
}

static int by_duration(const void *a, const void *b)
{
    const nt_test *first = a, *second = b;
    int order = NT_COMPARE(second->duration, first->duration);

    return order ? order : strcmp(first->name, second->name);
}

static void sort(nt_test_list *list)
{
    NT_SORT(list->items, list->count, by_duration);
}

static void close_tests(void *self, nt_batch *rows)
{
    test_logs *logs = self;
    nt_tests *tests = &logs->pass->analysis->tests;
    nt_tests seen =
        find_test_methods(logs->pass->analysis, logs->pass->names.methods, &logs->pass->header);

    (void)rows;
    if (logs->events.names.count) {
        list_by_events(logs, &seen.running);
        tests->names = logs->events.names;
        logs->events.names = (nt_pool){0};
        nt_tests_free(&seen);
    } else {
        *tests = seen;
    }
    sort(&tests->running);
    sort(&tests->slowest);
    tests->timed = tests->slowest.count;
    tests->slowest.count = NT_MIN(tests->slowest.count, NT_SLOWEST_TESTS);
}

static void free_tests(void *self)
{
    test_logs *logs = self;

    nt_test_events_free(&logs->events);
    free(logs->longest);
}

const nt_collector nt_tests_collector = {
    .size = sizeof(test_logs),
    .scope = NT_UP_TO_WINDOW_END,
    .events = NT_KIND(OTHER),
    .add = add,
    .close = close_tests,
    .free = free_tests,
};
