/* Findings and their words, from graphs that are written by hand. */
#include "ntrace/base/units.h"
#include "ntrace/diagnose/examine.h"
#include "ntrace/diagnose/trim.h"
#include "ntrace/export/inspection.h"
#include "ntrace/inspect/steady.h"
#include "unit.h"
#include "wait_graph.h"

enum {
    LONG_CHAIN = NT_MOST_NODES
};

static const char *describe(bool verbose)
{
    nt_strings lines = {0};

    nt_inspection_present(&graph, "Shop", &(nt_secrets){0});
    nt_describe_inspection(&(nt_inspection_view){&graph, &findings, verbose}, &lines);
    nt_buf_resize(&text, 0);
    for (size_t i = 0; i < lines.count; i++)
        nt_buf_printf(&text, "%s\n", lines.items[i]);
    nt_strings_free(&lines);
    return text.data;
}

/* Nodes 0 and 1 are its threads, and 2 its lock. */
static void add_deadlock(void)
{
    uint32_t a = thread(14, "Bank.Transfer", 15), b = thread(15, "Bank.Audit", 31);
    uint32_t lock = thing(NT_NODE_MONITOR, 1, "Account");

    LINK(a, lock, b, thing(NT_NODE_JOIN, 0, NULL), a);
}

static void a_deadlock_needs_a_second_look_and_leaves_out_bystanders(void **state)
{
    (void)state;
    add_deadlock();
    LINK(thread(16, "Bank.Report", 40), 2);
    assert_int_equal(find_after(0), 0);
    assert_int_equal(findings.patience, 1);
    assert_int_equal(find_after(1), 1);
    assert_int_equal(findings.items->count, 4);
    assert_string_equal(
        describe(false),
        "Shop (pid 100): 3 threads, 0 pending awaits\n\n"
        "deadlock: thread 14 and thread 15 wait for each other\n"
        "  thread 14 waits at A.cs:15 in Bank.Transfer for a lock (Account) that thread 15 holds\n"
        "  thread 15 waits at A.cs:31 in Bank.Audit for thread 14 to end (Thread.Join)\n\n"
        " 1 thread   [16] Bank.Report (A.cs:40) → Outer.Call → a lock (Account) that thread 15 "
        "holds [behind the deadlock above]\n");
}

static void a_cycle_with_a_way_out_is_no_deadlock(void **state)
{
    uint32_t any;

    add_deadlock();
    graph.nodes[1].flags = NT_IS_RUNNING;
    assert_int_equal(find_after(10 * NT_SECOND), 0);
    graph.nodes[1].flags = NT_IS_TIMED;
    assert_int_equal(find_after(500 * NT_MILLISECOND), 0);
    assert_int_equal(find_after(NT_SECOND), 1);
    assert_int_equal(findings.items->kind, NT_FOUND_TIMED_CYCLE);
    assert_contains(describe(false), "(Thread.Join), with a time limit\n");

    forget(state);
    any = thing(NT_NODE_TASK, 1, NULL);
    LINK(any, await("A.Run", 1), any);
    LINK(any, thing(NT_NODE_TIMER, 2, NULL));
    assert_int_equal(find_after(NT_SECOND), 1);
    graph.nodes[any].flags = NT_IS_NEEDS_ONE;
    assert_int_equal(find(), 0);
    assert_int_equal(findings.patience, 0);
}

static void a_thread_that_has_just_got_its_monitor_is_no_deadlock(void **state)
{
    uint32_t a = thread(1, "A.Run", 1), lock = thing(NT_NODE_MONITOR, 1, NULL);

    (void)state;
    LINK(a, lock, a);
    assert_int_equal(find_after(NT_SECOND), 0);
    graph.nodes[lock].kind = NT_NODE_NATIVE_LOCK;
    assert_int_equal(find(), 1);
    assert_contains(describe(false), "deadlock: thread 1 waits for itself\n");
}

/* Makes `graph` a deadlock as it is seen `elapsed` after the present graph. */
static void look_again(uint64_t elapsed, uint64_t turns, uint64_t holder)
{
    nt_inspection earlier = graph;

    graph = (nt_inspection){PID, .time = earlier.time + elapsed};
    frame("Numbered.Otherwise", (uint32_t)turns);
    add_deadlock();
    graph.nodes[0].count = turns;
    graph.nodes[1].id = holder;
    nt_carry_steady(&earlier, &graph);
    nt_inspection_free(&earlier);
}

static void threads_that_have_run_must_look_the_same_for_longer(void **state)
{
    (void)state;
    add_deadlock();
    look_again(5, 7, 15);
    assert_int_equal(find(), 1);
    look_again(5, 8, 15);
    assert_int_equal(graph.nodes[0].steady, 10);
    assert_int_equal(find(), 0);
    assert_true(findings.is_lasting);
    look_again(NT_SECOND, 9, 15);
    assert_int_equal(find(), 1);
    look_again(NT_SECOND, 9, 16);
    assert_int_equal(find(), 0);
    assert_false(findings.is_lasting);
}

static void an_ended_holder_and_a_lasting_suspension_are_found(void **state)
{
    uint32_t ended = nt_node_add(&graph, (nt_node){NT_NODE_THREAD, NT_IS_ENDED, 9});
    uint32_t suspension = thing(NT_NODE_SUSPENSION, 0, NULL);

    (void)state;
    LINK(thread(1, "A.Enter", 5), thing(NT_NODE_LOCK, 1, "Lock"), ended);
    LINK(thread(2, "A.Collect", 6), suspension);
    assert_int_equal(find_after(NT_SECOND), 1);
    assert_contains(describe(false), "thread 9 has ended without releasing a lock (Lock)\n");
    LINK(suspension, thread(3, "A.Spin", 7));
    assert_int_equal(find_after(500 * NT_MILLISECOND), 1);
    assert_int_equal(find_after(NT_SECOND), 2);
    assert_contains(describe(false), "thread 3 has yet to stop\n"
                                     "  thread 3 is blocked at A.cs:7 in A.Spin, in Outer.Call\n");
}

static void a_process_is_stopped_if_all_its_threads_are(void **state)
{
    (void)state;
    thread(1, "A.One", 1);
    thread(2, "A.Two", 2);
    graph.nodes[0].flags = NT_IS_STOPPED;
    assert_int_equal(find_after(NT_SECOND), 0);
    graph.nodes[1].flags = NT_IS_STOPPED;
    assert_int_equal(find(), 1);
    assert_contains(describe(false), "stopped process: this process has been stopped");
}

static void a_pipe_is_to_blame_only_if_nobody_serves_it(void **state)
{
    uint32_t child = thing(NT_NODE_PROCESS, 200, "seq"), self = thing(NT_NODE_PROCESS, PID, "Shop");
    uint32_t pipe = thing(NT_NODE_PIPE_WRITE, 55, NULL), end = thing(NT_NODE_CHILD, 0, NULL);

    (void)state;
    LINK(child, pipe, self);
    assert_int_equal(find_after(NT_SECOND), 0);
    LINK(await("A.Run", 3), await("Process.WaitForExitAsync", 0), end, child);
    assert_int_equal(find_after(NT_SECOND), 1);
    assert_contains(describe(false),
                    "full pipe: seq (pid 200) cannot write its output, since nothing in this "
                    "process reads it\n"
                    "  A.Run waits at A.cs:3 for the child seq (pid 200) to exit\n"
                    "  seq (pid 200) waits for a write to a full pipe whose other end this process "
                    "has\n");
    graph.nodes[child].flags = NT_IS_RESTLESS;
    assert_int_equal(find(), 0);
    graph.nodes[child].flags = 0;

    graph.nodes[pipe].kind = NT_NODE_PIPE_READ;
    assert_int_equal(find(), 1);
    assert_int_equal(findings.items->kind, NT_FOUND_OPEN_PIPE);
    graph.nodes[end].kind = NT_NODE_PIPE_READ; /* a worker that waits for its next request */
    assert_int_equal(find(), 0);

    graph.nodes[pipe].kind = NT_NODE_PIPE_WRITE; /* its stdout is read, and its stderr is full */
    assert_int_equal(find(), 1);
    thing(NT_NODE_PIPE_READ, 55, NULL);
    assert_int_equal(find_after(NT_SECOND), 0);
}

static void chains_are_grouped_and_the_framework_is_collapsed(void **state)
{
    uint32_t semaphore = thing(NT_NODE_SEMAPHORE, 1, "SemaphoreSlim");
    uint32_t all = thing(NT_NODE_ALL, 2, NULL), calls[] = {frame("A.Consume", 71)};

    (void)state;
    for (int i = 0; i < 40; i++)
        LINK(await("Kestrel.Serve", 0), await("Orders.Place", 22), await("Stock.Reserve", 9),
             semaphore);
    LINK(await("Feed.Run", 30), all);
    for (int i = 0; i < 2; i++)
        LINK(all, await("Feed.Poll", 40), await("HttpClient.SendAsync", 0), await("Pool.Send", 0),
             await("Connection.Fill", 0), thing(NT_NODE_SOCKET_READ, 3, "127.0.0.1:8081"));
    LINK(all, thing(NT_NODE_TASK, 4, NULL), thread(7, "Feed.Spin", 50));
    graph.nodes[graph.count - 1].flags = NT_IS_RUNNING;
    nt_node_add(&graph, (nt_node){NT_NODE_FAULT, .label = "FormatException", .stack = {calls, 1}});
    thread(8, "Pool.Work", 0);
    assert_int_equal(find_after(NT_SECOND), 0);
    assert_string_equal(
        describe(false),
        "Shop (pid 100): 2 threads, 129 pending awaits\n\n"
        "40 awaits   Orders.Place (A.cs:22) → Stock.Reserve (A.cs:9) → a SemaphoreSlim with no "
        "free slot\n"
        " 1 await    Feed.Run (A.cs:30) → all of its tasks:\n"
        "            - 2 times Feed.Poll (A.cs:40) → HttpClient.SendAsync → a read from "
        "127.0.0.1:8081\n"
        "            - a task that thread 7 runs → Feed.Spin (A.cs:50) → running in Outer.Call\n"
        " 1 task     A.Consume ended with FormatException at A.cs:71, and nothing has looked at "
        "that\n"
        " 1 idle thread and 40 idle awaits of the runtime; -v shows them\n");
    assert_contains(describe(true), "Pool.Send → Connection.Fill");
    assert_contains(text.data, "at Pool.Work\n");
}

static void every_kind_of_node_has_words(void **state)
{
    for (nt_node_kind kind = NT_NODE_MONITOR; kind < NT_NODE_KIND_COUNT; kind++) {
        forget(state);
        LINK(await("A.Run", 1), thing(kind, 5, NULL));
        find();
        assert_contains(describe(false), "A.Run (A.cs:1) → ");
        assert_null(strstr(text.data, "an async method"));
        assert_null(strpbrk(text.data, "{|}%"));
    }
}

static void the_longest_chain_and_cycle_give_short_answers(void **state)
{
    uint32_t call = frame("A.Recurse", 1);

    (void)state;
    for (uint32_t i = 0; i < LONG_CHAIN; i++) {
        nt_node_add(&graph, (nt_node){NT_NODE_AWAIT, 0, i, .stack = {&call, 1}});
        nt_edge_add(&graph, i ? i - 1 : NT_NO_NODE, i);
    }
    LINK(LONG_CHAIN - 1, thing(NT_NODE_FOREVER, 0, NULL));
    assert_int_equal(find_after(NT_SECOND), 0);
    assert_contains(describe(false), "(249,977 more)");
    assert_contains(text.data, "a delay that never ends\n");
    assert_in_range(text.length, 0, 2000);
    LINK(LONG_CHAIN - 1, 0);
    assert_int_equal(find_after(0), 0);
    assert_contains(describe(false), "back to A.Recurse");
    assert_int_equal(find_after(NT_SECOND), 1);
    assert_int_equal(findings.items->count, LONG_CHAIN);
    assert_in_range(strlen(describe(false)), 0, 2000);
}

static void secrets_in_labels_are_masked(void **state)
{
    nt_secrets secrets = {0};

    (void)state;
    nt_secrets_add_variable(&secrets, "API_TOKEN=hunter2hunter2");
    thing(NT_NODE_FILE, 1, "/run/hunter2hunter2/fifo");
    nt_inspection_present(&graph, "Shop", &secrets);
    assert_string_equal(graph.nodes->label, "/run/**************/fifo");
    nt_secrets_free(&secrets);
}

static bool parse(const char *json)
{
    nt_inspection_free(&graph);
    return nt_inspection_parse(json, strlen(json), &graph);
}

static void a_stored_inspection_says_the_same(void **state)
{
    nt_buf first = {0}, second = {0};
    char *said;

    (void)state;
    add_deadlock();
    LINK(await("Feed.Poll", 40), thing(NT_NODE_FILE, UINT64_C(1) << 47, "\"\\\033 \xC3\xA9##"));
    graph.nodes->flags = NT_IS_MAIN | NT_IS_CUT;
    graph.gaps = NT_LACKS_OUTSIDE;
    assert_int_equal(find_after(NT_SECOND), 1);
    said = nt_strdup(describe(true));
    nt_inspection_store(&first, &graph);
    assert_true(parse(first.data));
    assert_int_equal(find(), 1);
    assert_string_equal(describe(true), said);
    nt_inspection_store(&second, &graph);
    assert_string_equal(second.data, first.data);
    nt_buf_free(&first);
    nt_buf_free(&second);
    free(said);
}

static void a_stored_inspection_is_not_trusted(void **state)
{
    (void)state;
    assert_true(parse("{\"name\":\"A\",\"nodes\":[{\"kind\":\"new\",\"waitsFor\":[0]}]}"));
    assert_int_equal(graph.nodes->kind, NT_NODE_PROMISE);
    assert_false(parse("{\"name\":\"A\",\"nodes\":[{\"waitsFor\":[1]}]}"));
    assert_int_equal(graph.count, 0);
    assert_false(parse("{\"name\":\"A\",\"nodes\":[{\"waitsFor\":[-1]}]}"));
    assert_false(parse("{\"name\":\"A\",\"frames\":[{}],\"nodes\":[{\"stack\":[1]}]}"));
    assert_false(parse("{\"nodes\":[]}"));
    assert_false(parse("{\"name\":\"A\",\"nodes\":["));
}

static void a_large_inspection_keeps_its_findings_and_each_place(void **state)
{
    nt_buf stored = {0};

    (void)state;
    for (int i = 0; i < 30000; i++)
        LINK(await("Orders.Place", 22), thing(NT_NODE_TIMER, 0, NULL));
    LINK(await("Feed.Poll", 40), thing(NT_NODE_FOREVER, 0, NULL));
    add_deadlock();
    assert_int_equal(find_after(NT_SECOND), 1);
    describe(false);
    nt_inspection_store(&stored, &graph);
    assert_in_range(stored.length, 1, 100000);
    assert_true(parse(stored.data));
    assert_int_equal(find(), 1);
    assert_contains(describe(false), "thread 15 waits at A.cs:31 in Bank.Audit for thread 14");
    assert_contains(text.data, "100 awaits  Orders.Place (A.cs:22) → a delay\n");
    assert_contains(text.data, "Feed.Poll (A.cs:40) → a delay that never ends\n");
    assert_contains(text.data, "Missing: some pending awaits");
    nt_buf_free(&stored);
}

static void trimming_a_way_out_makes_no_deadlock(void **state)
{
    uint32_t waiter = await("A.Race", 1), any = thing(NT_NODE_ANY, 1, NULL);

    (void)state;
    LINK(waiter, any, waiter);
    LINK(any, thing(NT_NODE_TIMER, 0, NULL));
    assert_int_equal(find_after(NT_SECOND), 0);
    nt_inspection_trim(&graph, 2);
    assert_int_equal(graph.count, 2);
    assert_int_equal(find(), 0);
}

static void a_wait_that_leads_nowhere_is_a_loose_end(void **state)
{
    uint32_t calls[] = {frame("Task.Wait", 0), frame("A.Run", 3)}, waiter, method;
    nt_function lineless = {"A.Resume", "A.Resume", "M", NT_ORIGIN_APPLICATION};
    uint32_t passing = nt_frame_add(&graph.frames, &lineless);

    (void)state;
    thread(1, "A.Idle", 1);
    await("A.Yield", 2);
    await("Framework.Loop", 0);
    assert_false(nt_has_loose_end(&graph));

    waiter = nt_node_add(&graph, (nt_node){NT_NODE_THREAD, NT_IS_RUNNING, .stack = {calls, 2}});
    assert_false(nt_has_loose_end(&graph));
    graph.nodes[waiter].flags = 0;
    assert_true(nt_has_loose_end(&graph));
    LINK(waiter, thing(NT_NODE_TASK, 1, NULL));
    assert_false(nt_has_loose_end(&graph));

    method = nt_node_add(&graph, (nt_node){NT_NODE_AWAIT, .stack = {&passing, 1}});
    assert_true(nt_has_loose_end(&graph));
    LINK(method, waiter);
    assert_false(nt_has_loose_end(&graph));
}

static void a_task_that_nothing_has_started_says_so(void **state)
{
    (void)state;
    LINK(await("A.Run", 1),
         nt_node_add(&graph, (nt_node){NT_NODE_TASK, NT_IS_UNSTARTED, .label = "Task<int>"}));
    find();
    assert_contains(describe(false), "an unstarted task (Task<int>)\n");
    /* As earlier releases stored it. */
    assert_true(parse("{\"name\":\"A\",\"nodes\":[{\"kind\":\"await\",\"waitsFor\":[1]},"
                      "{\"kind\":\"task\",\"label\":\"which nothing has started\"}]}"));
    find();
    assert_contains(describe(true), "a task (which nothing has started)");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, forget, forget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_deadlock_needs_a_second_look_and_leaves_out_bystanders),
        TEST(a_cycle_with_a_way_out_is_no_deadlock),
        TEST(a_thread_that_has_just_got_its_monitor_is_no_deadlock),
        TEST(threads_that_have_run_must_look_the_same_for_longer),
        TEST(an_ended_holder_and_a_lasting_suspension_are_found),
        TEST(a_process_is_stopped_if_all_its_threads_are),
        TEST(a_pipe_is_to_blame_only_if_nobody_serves_it),
        TEST(chains_are_grouped_and_the_framework_is_collapsed),
        TEST(every_kind_of_node_has_words),
        TEST(the_longest_chain_and_cycle_give_short_answers),
        TEST(secrets_in_labels_are_masked),
        TEST(a_stored_inspection_says_the_same),
        TEST(a_stored_inspection_is_not_trusted),
        TEST(a_large_inspection_keeps_its_findings_and_each_place),
        TEST(trimming_a_way_out_makes_no_deadlock),
        TEST(a_wait_that_leads_nowhere_is_a_loose_end),
        TEST(a_task_that_nothing_has_started_says_so),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
