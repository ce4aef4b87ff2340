/*
 * The collector of nt_tests. xUnit sends an event when a test starts and when it ends. The other
 * frameworks send none, so there a test shows only as its method: when that is first compiled, on
 * stacks, and in awaits.
 */
#include <string.h>

#include "ntrace/nettrace/test_events.h"

#include "../collector.h"
#include "test_methods.h"

/* The longest run of the tests of one name, of those that have ended. */
typedef struct {
    uint64_t start, duration;
} longest_run;

typedef struct {
    nt_pass *pass;
    nt_test_events events;
    longest_run *longest; /* by the number of the name */
    size_t capacity;
} nt_test_logs;

static void add(void *self, const nt_event *event, uint64_t time)
{
    nt_test_logs *logs = self;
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
static void find_places(nt_test_logs *logs, const uint32_t *numbers, nt_test_list *methods)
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

static void list_by_events(nt_test_logs *logs, nt_test_list *methods)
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
            nt_test_list_add(&tests->running,
                             (nt_test){name, log->start, end - NT_MIN(log->start, end)});
        }
        if (longest.duration)
            nt_test_list_add(&tests->slowest, (nt_test){name, longest.start, longest.duration});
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
    nt_test_logs *logs = self;
    nt_tests *tests = &logs->pass->analysis->tests;
    nt_tests seen =
        nt_find_test_methods(logs->pass->analysis, logs->pass->names.methods, &logs->pass->header);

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
    nt_test_logs *logs = self;

    nt_test_events_free(&logs->events);
    free(logs->longest);
}

const nt_collector nt_tests_collector = {
    .size = sizeof(nt_test_logs),
    .scope = NT_UP_TO_WINDOW_END,
    .events = NT_KIND(OTHER),
    .add = add,
    .close = close_tests,
    .free = free_tests,
};
