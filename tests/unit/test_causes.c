/* Causes and blame, from graphs that are written by hand. */
#include "ntrace/base/units.h"
#include "ntrace/diagnose/causes.h"
#include "unit.h"
#include "wait_graph.h"

#define LIMIT (60 * NT_SECOND)

static nt_causes causes;

static int forget_all(void **state)
{
    nt_causes_free(&causes);
    return forget(state);
}

static uint32_t test(const char *name, uint64_t seconds)
{
    return nt_node_add(&graph, (nt_node){NT_NODE_TEST, .id = graph.count, .label = name,
                                         .steady = seconds * NT_SECOND});
}

static uint32_t flagged(uint32_t n, unsigned flags)
{
    graph.nodes[n].flags |= flags;
    return n;
}

static uint32_t thread_in(uint64_t id, const char *inner, const char *method, uint32_t line,
                          const char *outer)
{
    uint32_t calls[] = {frame(inner, 0), frame(method, line), frame(outer, 0)};

    return nt_node_add(&graph, (nt_node){NT_NODE_THREAD, 0, id, .stack = {calls, 3}});
}

static size_t judge(nt_suspicion suspicion)
{
    for (size_t n = 0; n < graph.count; n++)
        if (!nt_is_case(&graph.nodes[n]))
            graph.nodes[n].steady = 2 * NT_SECOND;
    find();
    nt_causes_free(&causes);
    causes = nt_causes_of(&graph, &findings, suspicion);
    return causes.count;
}

static size_t judge_hang(void)
{
    return judge((nt_suspicion){LIMIT, .program = true});
}

static void assert_cause(size_t index, nt_cause_kind kind, uint32_t blamed, uint32_t place)
{
    const nt_cause *cause = &causes.items[index];

    assert_int_equal(cause->kind, kind);
    assert_int_equal(cause->blamed, blamed);
    assert_int_equal(cause->length ? cause->path[cause->place] : NT_NO_NODE, place);
}

/* Returns one of its threads, and `lock` is one of its locks. */
static uint32_t add_ring(uint32_t *lock)
{
    uint32_t a = thread(1, "Bank.Move", 5), b = thread(2, "Bank.Move", 5);

    *lock = thing(NT_NODE_MONITOR, 1, NULL);
    LINK(a, *lock, b, thing(NT_NODE_MONITOR, 2, NULL), a);
    return a;
}

static void the_holder_of_a_lock_is_blamed_though_it_is_younger(void **state)
{
    uint32_t young = test("A.Fills", 3), loop = flagged(thread(2, "Cart.Fill", 20), NT_IS_RUNNING);

    (void)state;
    LINK(test("B.Reads", 70), thread(1, "Cart.Get", 4), thing(NT_NODE_MONITOR, 1, NULL), loop);
    LINK(young, loop);
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_BUSY, young, loop);
    assert_int_equal(judge((nt_suspicion){2 * LIMIT, .program = true}), 0);
}

static void of_several_tests_behind_one_holder_none_is_blamed(void **state)
{
    uint32_t lock = thing(NT_NODE_MONITOR, 1, NULL), holder = thread(9, "Log.Flush", 8);
    uint32_t first = test("A.One", 70), waiter = thread(1, "Log.Write", 2);

    (void)state;
    LINK(first, waiter, lock, holder);
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_BLOCKED, first, holder);
    assert_int_equal(causes.items->path[causes.items->handover], waiter);
    LINK(test("B.Two", 65), thread(2, "Log.Write", 2), lock);
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_BLOCKED, NT_NO_NODE, holder);
}

static void a_deadlock_is_of_the_test_that_started_its_threads(void **state)
{
    uint32_t lock, member = add_ring(&lock), guilty = test("A.Swaps", 61);

    (void)state;
    LINK(test("B.Reads", 90), thread(3, "Bank.Read", 9), lock);
    LINK(guilty, thread(4, "A.Swaps", 3), thing(NT_NODE_JOIN, 0, NULL), member);
    LINK(test("C.Waits", 90), await("C.Waits", 1), thing(NT_NODE_PROMISE, 3, NULL));
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_FINDING, guilty, NT_NO_NODE);
}

static void a_deadlock_that_an_earlier_test_left_excuses_no_other(void **state)
{
    uint32_t lock, hung = test("C.Waits", 90), stuck = await("C.Waits", 1);

    (void)state;
    add_ring(&lock);
    LINK(hung, stuck, thing(NT_NODE_PROMISE, 3, NULL));
    assert_int_equal(judge_hang(), 2);
    assert_cause(0, NT_CAUSE_FINDING, NT_NO_NODE, NT_NO_NODE);
    assert_cause(1, NT_CAUSE_AWAIT, hung, stuck);
}

static void a_delay_beside_a_stuck_await_is_no_cause(void **state)
{
    uint32_t hung = test("A.Both", 70), all = thing(NT_NODE_ALL, 1, NULL);
    uint32_t stuck = await("Scale.Weigh", 7);

    (void)state;
    LINK(hung, await("A.Both", 2), all, await("Heart.Beat", 4), thing(NT_NODE_TIMER, 2, NULL));
    LINK(all, stuck, await("Channel.Read", 0), thing(NT_NODE_CHANNEL_READ, 3, NULL));
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_AWAIT, hung, stuck);
}

static void a_test_at_a_semaphore_gives_way_to_one_that_may_hold_it(void **state)
{
    uint32_t reader = test("B.Reads", 61), stuck = await("Db.Read", 7);

    (void)state;
    LINK(test("A.Queues", 90), await("Db.Enter", 2), thing(NT_NODE_SEMAPHORE, 1, NULL));
    LINK(reader, stuck, thing(NT_NODE_SOCKET_READ, 2, "127.0.0.1:5432"));
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_AWAIT, reader, stuck);
}

static void a_dead_task_is_named_only_if_it_is_the_only_one(void **state)
{
    uint32_t fault = await("Rows.Import", 9), other;

    (void)state;
    graph.nodes[fault].kind = NT_NODE_FAULT;
    LINK(test("A.Writes", 70), await("A.Writes", 2), thing(NT_NODE_CHANNEL_WRITE, 1, NULL));
    judge_hang();
    assert_int_equal(causes.items->beside, fault);
    other = await("Mail.Send", 3);
    graph.nodes[other].kind = NT_NODE_FAULT;
    judge_hang();
    assert_int_equal(causes.items->beside, NT_NO_NODE);
}

static void a_starved_pool_is_of_the_test_whose_tasks_block_it(void **state)
{
    uint32_t guilty = test("A.Quotes", 61), all = thing(NT_NODE_ALL, 1, NULL);

    (void)state;
    LINK(test("B.Yields", 90), await("B.Yields", 1), thing(NT_NODE_POOL, 0, NULL));
    LINK(test("C.Delays", 90), await("C.Delays", 1), thing(NT_NODE_TIMER, 0, NULL));
    LINK(guilty, await("A.Quotes", 2), all);
    thread_in(9, "Thread.Sleep", "Log.Flush", 3, "ThreadPoolWorkQueue.Dispatch");
    for (uint64_t id = 1; id <= 2; id++)
        LINK(all, thread_in(id, "Task.Wait", "Ship.Quote", 39, "ThreadPoolWorkQueue.Dispatch"));
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_FINDING, guilty, NT_NO_NODE);
    assert_int_equal(graph.nodes[nt_pool_hog(&graph)].id, 2);
    assert_int_equal(judge((nt_suspicion){NT_NEVER, .is_stale = true}), 0);
}

static void a_program_is_followed_only_if_it_has_hung(void **state)
{
    uint32_t main = flagged(thread(1, "Host.Run", 0), NT_IS_MAIN), poll = thread(2, "Feed.Poll", 4);

    (void)state;
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_UNKNOWN, NT_NO_NODE, main);
    LINK(main, thing(NT_NODE_FOREGROUND, 0, NULL), poll);
    assert_int_equal(judge_hang(), 1);
    assert_cause(0, NT_CAUSE_SHUTDOWN, NT_NO_NODE, poll);
    assert_int_equal(judge((nt_suspicion){LIMIT}), 0);
}

static void a_file_watcher_needs_no_hang(void **state)
{
    uint32_t walker = thread_in(1, "FileSystemWatcher.StartRaisingEvents", "App.Start", 3, "M.N");

    (void)state;
    assert_int_equal(judge((nt_suspicion){LIMIT}), 1);
    assert_cause(0, NT_CAUSE_WATCHER, NT_NO_NODE, walker);
}

static bool is_telling(uint32_t failed)
{
    nt_failure failure;

    find();
    failure = nt_failure_of(&graph, &findings, failed);
    nt_cause_free(&failure.cause);
    return failure.is_telling;
}

static void a_delay_adds_to_an_assertion_only_with_a_stall_or_what_is_left(void **state)
{
    uint32_t failed = flagged(test("A.Sums", 2), NT_IS_FAILED),
             delay = thing(NT_NODE_TIMER, 1, NULL);
    uint32_t late = await("Mail.Post", 8);

    (void)state;
    LINK(failed, await("A.Sums", 2), delay);
    assert_true(is_telling(failed)); /* by a time limit */
    thing(NT_NODE_FAILURE, graph.nodes[failed].id, "EqualException");
    graph.stalls.watched = 100;
    graph.stalls.crowded = graph.stalls.collecting = 20;
    assert_false(is_telling(failed));
    graph.stalls.crowded = 30;
    assert_true(is_telling(failed));
    graph.stalls.crowded = 0;

    graph.nodes[flagged(late, NT_IS_LINGERING)].steady = 9 * NT_SECOND;
    assert_false(is_telling(failed)); /* it is older than the test */
    graph.nodes[late].steady = 2 * NT_SECOND;
    assert_true(is_telling(failed));
    graph.nodes[late].flags = 0;

    graph.nodes[delay].kind = NT_NODE_SEMAPHORE;
    assert_true(is_telling(failed));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, forget_all, forget_all)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_holder_of_a_lock_is_blamed_though_it_is_younger),
        TEST(of_several_tests_behind_one_holder_none_is_blamed),
        TEST(a_deadlock_is_of_the_test_that_started_its_threads),
        TEST(a_deadlock_that_an_earlier_test_left_excuses_no_other),
        TEST(a_delay_beside_a_stuck_await_is_no_cause),
        TEST(a_test_at_a_semaphore_gives_way_to_one_that_may_hold_it),
        TEST(a_dead_task_is_named_only_if_it_is_the_only_one),
        TEST(a_starved_pool_is_of_the_test_whose_tasks_block_it),
        TEST(a_program_is_followed_only_if_it_has_hung),
        TEST(a_file_watcher_needs_no_hang),
        TEST(a_delay_adds_to_an_assertion_only_with_a_stall_or_what_is_left),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
