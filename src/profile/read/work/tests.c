/*
 * The collector of nt_tests. xUnit sends an event when a test starts and when it ends. The other
 * frameworks send none, so there a test shows only as its method: when that is first compiled, on
 * stacks, and in awaits.
 */
#include <string.h>

#include "ntrace/nettrace/payload.h"

#include "../collector.h"
#include "test_methods.h"

#define XUNIT_PROVIDER "xUnit.TestEventSource"

enum {
    TEST_START = 1,
    TEST_STOP = 2,
    CASE_START = 11,
    CASE_STOP = 12,
    LONGEST_NAME = 300 /* UTF-16 units */
};

/*
 * The tests of one name, which is mostly one test. It may end on another thread, whose events may
 * come earlier in the file, so this keeps only counts and the latest times.
 */
typedef struct {
    uint64_t starts, stops;
    uint64_t start, stop;
    uint64_t thread;  /* on which the latest one started */
    uint64_t longest; /* of those that have ended; and when that one started */
    uint64_t longest_start;

    /* xUnit 3 may send no end for a test, but only for its case, which may be a whole theory. */
    uint64_t case_stop;
    uint64_t row_start; /* of the latest test whose name is this one and arguments */
    uint32_t theory;    /* the number of its name without arguments */
} test_log;

typedef struct {
    nt_pass *pass;
    nt_pool names;
    test_log *logs; /* by the number of the name */
    size_t log_capacity;
    bool has_cases; /* xUnit 3 has told of one */
    nt_buf scratch;
} nt_test_logs;

/* Drops the namespace of "Shop.CartTests.Pays(amount: 3)". A name that its author chose stays. */
static const char *without_namespace(const char *name)
{
    size_t end = strcspn(name, "( <"), dots = 0;

    if (name[end] == ' ')
        return name;
    while (end && (name[end - 1] != '.' || ++dots < 2))
        end--;
    return name + end;
}

static uint32_t number_of(nt_test_logs *logs, const char *name, size_t length)
{
    nt_pool *names = &logs->names;
    size_t known = names->count;
    uint32_t number = nt_intern(names, name, length);

    if (number == known) {
        NT_GROW(logs->logs, known + 1, logs->log_capacity);
        logs->logs[number] = (test_log){0};
    }
    return number;
}

static test_log *log_for(nt_test_logs *logs, const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_utf16 units = nt_take_utf16(&payload);
    uint32_t number, theory;
    const char *name;

    units.count = NT_MIN(units.count, LONGEST_NAME);
    name = nt_utf16_text(units, &logs->scratch);
    number = number_of(logs, name, strlen(name));
    theory = number_of(logs, name, strcspn(name, "("));
    logs->logs[number].theory = theory;
    return &logs->logs[number];
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    nt_test_logs *logs = self;
    uint32_t id = event->type->id;
    test_log *log;

    if ((id != TEST_START && id != TEST_STOP && id != CASE_STOP && id != CASE_START) ||
        strcmp(event->type->provider, XUNIT_PROVIDER) != 0)
        return;
    if (id == CASE_START) {
        logs->has_cases = true;
        return;
    }
    log = log_for(logs, event);
    if (id == CASE_STOP) {
        log->case_stop = NT_MAX(log->case_stop, time);
        return;
    }
    if (id == TEST_STOP) {
        log->stops++;
        log->stop = NT_MAX(log->stop, time);
    } else if (!log->starts++ || time >= log->start) {
        log->start = time;
        log->thread = event->thread;
        logs->logs[log->theory].row_start = NT_MAX(logs->logs[log->theory].row_start, time);
    }
    if (log->starts == log->stops && log->stop > log->start + log->longest &&
        log->stop >= logs->pass->analysis->profile.window.from) {
        log->longest = log->stop - log->start;
        log->longest_start = log->start;
    }
}

/* Takes the test's place from one of the running `methods`, which is then used up. */
static void find_place(const nt_analysis *analysis, nt_test *test, const test_log *log,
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

        find_place(logs->pass->analysis, test, &logs->logs[numbers[i]], methods, false);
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

/* The rows of a theory run one after another. */
static bool is_running(const nt_test_logs *logs, const test_log *log)
{
    const test_log *theory = &logs->logs[log->theory];

    if (logs->has_cases &&
        (NT_MAX(log->case_stop, theory->case_stop) >= log->start || theory->row_start > log->start))
        return false;
    return log->starts > log->stops || log->start > log->stop;
}

static void list_by_events(nt_test_logs *logs, nt_test_list *methods)
{
    nt_analysis *analysis = logs->pass->analysis;
    nt_tests *tests = &analysis->tests;
    uint64_t from = analysis->profile.window.from, end = analysis->profile.window.to;
    uint32_t *numbers = nt_alloc(tests->names.count, sizeof(*numbers));

    tests->source = NT_TESTS_BY_EVENTS;
    for (uint32_t i = 0; i < tests->names.count; i++) {
        const char *name = without_namespace(nt_pool_text(&tests->names, i));
        test_log *log = &logs->logs[i];

        tests->begun += log->starts;
        if (log->starts && !log->stops && log->case_stop > NT_MAX(log->start, from)) {
            log->longest = log->case_stop - log->start;
            log->longest_start = log->start;
        }
        if (is_running(logs, log)) {
            numbers[tests->running.count] = i;
            nt_test_list_add(&tests->running,
                             (nt_test){name, log->start, end - NT_MIN(log->start, end)});
        }
        if (log->longest)
            nt_test_list_add(&tests->slowest, (nt_test){name, log->longest_start, log->longest});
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
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), by_duration);
}

static void close_tests(void *self, nt_batch *rows)
{
    nt_test_logs *logs = self;
    nt_tests *tests = &logs->pass->analysis->tests;
    nt_tests seen =
        nt_find_test_methods(logs->pass->analysis, logs->pass->names.methods, &logs->pass->header);

    (void)rows;
    if (logs->names.count) {
        tests->names = logs->names;
        logs->names = (nt_pool){0};
        list_by_events(logs, &seen.running);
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

    nt_pool_free(&logs->names);
    free(logs->logs);
    nt_buf_free(&logs->scratch);
}

const nt_collector nt_tests_collector = {
    .size = sizeof(nt_test_logs),
    .scope = NT_UP_TO_WINDOW_END,
    .events = NT_KIND(OTHER),
    .add = add,
    .close = close_tests,
    .free = free_tests,
};
