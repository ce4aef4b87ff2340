"""Which test a diagnosis names, and when there is none, for traces without an inspection.

test_inspections.py has those with one, and test_verdicts.py the real programs.
"""

import pytest
from hang_story import ON_A_TASK, HangStory, recursion, ring, unanswered
from job_story import RUNNING, SDK, SIGNAL
from story import MAIN

from nettrace import pack, utf16

IN_HANG, OOM_KILLED, HAS_OOM_COUNT = 8, 16, 32


def read(box, story, *flags, **ending):
    return box.ntrace("report", story.finish(box / "t", **ending), "--json", *flags).json


def found(box, story, *flags, **ending):
    """(kind, test, line) of each diagnosis."""
    diagnoses = read(box, story, *flags, **ending)["diagnoses"]
    return [(d["kind"], d["test"], d["source"] and d["source"]["line"]) for d in diagnoses]


def test_a_ring_names_the_test_in_it_and_not_one_that_waits_for_it(box):
    [diagnosis] = read(box, ring(HangStory()), hang="4s")["diagnoses"]
    assert diagnosis["test"] == "BankTests.Swaps" and diagnosis["threads"] == [11, 12]
    assert diagnosis["text"] == (
        "thread 11 and thread 12 wait for each other, at Bank.cs:11 in Bank.Move"
    )
    assert [line for line in diagnosis["evidence"] if " waits " in line] == [
        "thread 11 waits at Bank.cs:11 in Bank.Move for a lock that thread 12 holds",
        "thread 12 waits at Bank.cs:11 in Bank.Move for a lock that thread 11 holds",
    ]
    for flags in [], ["--markdown"]:
        top = box.ntrace("report", "t", *flags).out.split("Tests ")[0]
        assert "hung for 4.0s in BankTests.Swaps" in top and "deadlock: thread 11" in top


def test_a_ring_needs_no_condition_but_must_have_lasted(box):
    assert found(box, ring(HangStory())) == [("deadlock", "BankTests.Swaps", 11)]
    assert found(box, ring(HangStory(), since=4500)) == []
    assert found(box, ring(HangStory()), "--to", "1.5s") == []


def test_a_lock_that_has_changed_hands_makes_no_ring(box):
    story = ring(HangStory()).at(2000, 14).wants_lock("Log.Write:2 Monitor.Enter", 1, owner=15)
    story.stays_in(14, "Log.Write:2 Monitor.Enter", 2500, 5000)
    assert found(box, story.stays_in(15, "Log.Flush:6 Thread.Sleep", 1000, 5000)) == []


def test_a_test_that_waits_for_a_busy_one_is_innocent(box):
    stack = "CartTests.Reads:2 Cart.Get:4 Monitor.Enter"
    story = HangStory().at(400, 11).wants_lock(stack, 1, owner=12).stays_in(11, stack, 500, 5000)
    story.stays_in(12, "CartTests.Fills:7 Cart.Fill:20", 1000, 5000, running=True)
    assert found(box, story, hang="4s") == [("busy-loop", "CartTests.Fills", 20)]


def test_an_await_is_followed_down_from_its_test(box):
    story = unanswered(HangStory()).at(4000).awaits("PriceTests.Waits*:2", task=7, waiter=8)
    [diagnosis] = read(box, story, hang="4s")["diagnoses"]
    assert (diagnosis["kind"], diagnosis["test"]) == ("endless-await", "ShipTests.Sends")
    assert diagnosis["evidence"] == [
        " 1 test     ShipTests.Sends → ShipTests.Sends (ShipTests.cs:3) → Ship.Send (Ship.cs:8)",
    ]


def test_a_test_is_hung_only_by_the_limit_that_was_set(box):
    assert found(box, unanswered(HangStory())) == []
    assert found(box, unanswered(HangStory()), hang="20s") == []
    assert found(box, unanswered(HangStory()), end=70_000) == [
        ("endless-await", "ShipTests.Sends", 8)
    ]


def test_an_await_is_not_blamed_while_something_else_holds_the_process_up(box):
    story = ring(unanswered(HangStory()))
    assert found(box, story, hang="4s") == [("deadlock", "BankTests.Swaps", 11)]


def test_a_thread_that_no_event_leads_to_is_not_blamed(box):
    story = HangStory().at(900).awaits("CartTests.Serves*:6", task=1, waiter=2)
    story.stays_in(12, "CartTests.Serves^:3 Server.Listen:9 Thread.Sleep", 1000, 5000)
    [diagnosis] = read(box, story, hang="4s")["diagnoses"]
    assert (diagnosis["kind"], diagnosis["source"]["line"]) == ("endless-await", 6)
    assert "Server" not in str(diagnosis)


def test_one_round_of_samples_after_a_hang_gives_the_test_and_its_line(box):
    story = HangStory().stays_in(11, "CartTests.Reads:2 Cart.Get:4 Monitor.Enter", 5000, 5000)
    assert found(box, story, hang="2m") == [("blocked", "CartTests.Reads", 4)]


def test_a_finished_test_that_is_still_on_the_stack_is_not_running(box):
    stack = "OldTests.Passed*:9 Task.RunContinuations NewTests.Sleeps:4 Thread.Sleep"
    story = HangStory().stays_in(11, stack, 500, 5000)
    summary = read(box, story, hang="4s")
    assert [test["name"] for test in summary["tests"]["running"]] == ["NewTests.Sleeps"]
    assert not summary["tests"]["exact"] and "OldTests" not in str(summary["diagnoses"])


@pytest.mark.parametrize("grows", [True, False])
def test_blocked_workers_are_a_starved_pool_only_if_it_grows(box, grows):
    story = HangStory()
    for worker in range(8):
        stack = f"ThreadPoolWorkQueue.Dispatch Ship.Quote:39 {ON_A_TASK}"
        story.stays_in(20 + worker, stack, 500 + 500 * worker * grows, 5000)
    assert found(box, story) == [("starved-pool", None, 39)] * grows


def test_a_child_is_named_only_if_it_is_the_one_that_lives(box):
    story = HangStory().stays_in(MAIN, "Program.Main:3 Process.WaitForExit", 500, 5000)
    story.process(MAIN, 1, "app", RUNNING, flags=IN_HANG).process(70, MAIN, "git status")
    story.process(71, MAIN, "git push", RUNNING, flags=IN_HANG)
    story.process(72, MAIN, "conhost 0x4", RUNNING, flags=IN_HANG)
    [diagnosis] = read(box, story, hang="4s")["diagnoses"]
    assert diagnosis["kind"] == "child-wait" and diagnosis["text"].endswith(
        "at Program.cs:3 in Program.Main, in Process.WaitForExit; its only child is git (pid 71)"
    )
    assert diagnosis["evidence"][-1].endswith("git push")


def test_an_idle_process_is_not_excused_by_its_console_host(box):
    story = HangStory().process(MAIN, 1, "app", RUNNING, flags=IN_HANG, idle=4000)
    story.process(72, MAIN, "conhost 0x4", RUNNING, flags=IN_HANG, idle=4000)
    [diagnosis] = read(box, story, hang="4s")["diagnoses"]
    assert (diagnosis["kind"], diagnosis["pid"]) == ("stalled", MAIN)


def test_xunit_tests_end_in_any_order_and_by_their_cases(box):
    story = HangStory().at(900, 12).xunit("stop", "Shop.ATests.Moves")
    story.at(100, 11, sorted=False).xunit("start", "Shop.ATests.Moves")
    story.at(200).xunit("case start", "Shop.BTests.Rows")
    story.at(201).xunit("start", "Shop.BTests.Rows(n: 1.5)")
    story.at(300).xunit("start", "Shop.BTests.Rows(n: 2.5)")
    story.at(399).xunit("case start", "It pays. Twice.")
    story.at(400).xunit("start", "It pays. Twice.").at(600).xunit("case stop", "It pays. Twice.")
    tests = read(box, story)["tests"]
    assert tests["exact"] and tests["begun"] == 4
    assert [test["name"] for test in tests["running"]] == ["BTests.Rows(n: 2.5)"]
    slowest = [(test["name"], test["duration_s"]) for test in tests["slowest"]]
    assert slowest == [("ATests.Moves", 0.8), ("It pays. Twice.", 0.2)]


def test_a_program_that_came_to_its_end_has_no_diagnosis_or_hint(box):
    def story():
        return ring(HangStory()).stays_in(MAIN, f"Program.Main:2 {ON_A_TASK}", 500, 5000)

    stopped, ended = read(box, story()), read(box, story(), exits=True)
    assert stopped["diagnoses"] and stopped["hints"] and stopped["tests"]["running"]
    assert not (ended["diagnoses"] or ended["hints"] or ended["tests"]["running"])


def test_a_stop_is_no_exit_if_its_thread_ran_managed_code_as_the_session_began(box):
    assert found(box, ring(HangStory()).stays_in(99, "Events.Enable", 500, 500)) != []


def test_a_stack_overflow_names_the_call_that_repeats(box):
    [diagnosis] = read(box, recursion(HangStory()))["diagnoses"]
    assert (diagnosis["kind"], diagnosis["test"]) == ("stack-overflow", "BoxTests.Counts")
    assert diagnosis["text"] == "the call at App.cs:7 in Box.Count recursed until no stack was left"


@pytest.mark.parametrize(
    "flags, cause, word",
    [
        (OOM_KILLED | HAS_OOM_COUNT, "lack of memory", "counted an out-of-memory kill"),
        (HAS_OOM_COUNT, "SIGKILL", "counted no out-of-memory kill"),
        (0, "SIGKILL", "no control group says"),
    ],
)
def test_a_kill_has_the_memory_and_the_word_of_the_control_group(box, flags, cause, word):
    story = HangStory().stays_in(11, "BigTests.Loads:4 Big.Load:8", 500, 5000, running=True)
    [diagnosis] = read(box, story.process(MAIN, 1, "host", SIGNAL, 9, flags))["diagnoses"]
    assert diagnosis["test"] == "BigTests.Loads" and word in diagnosis["evidence"][0]
    assert cause in diagnosis["text"] and "GB; it was last seen at Big.cs:8" in diagnosis["text"]


def test_a_kill_names_no_test_among_several(box):
    story = HangStory().stays_in(11, "ATests.One:4", 500, 5000)
    story.stays_in(12, "BTests.Two:4", 500, 5000).process(MAIN, 1, "host", SIGNAL, 9)
    assert found(box, story) == [("killed", None, None)]


def test_kills_that_belong_to_a_healthy_run(box):
    after_its_tests = HangStory().stays_in(11, "ATests.One:4", 500, 2000)
    after_its_tests.stays_in(11, "Thread.Sleep", 2500, 5000).process(MAIN, 1, "host", SIGNAL, 9)
    assert found(box, after_its_tests) == []
    helper = HangStory().stays_in(11, "ATests.One:4", 500, 2000).process(MAIN, 1, "host", code=1)
    assert found(box, helper.process(70, MAIN, "server", SIGNAL, 9), exits=True) == []
    passed = HangStory().process(MAIN, 1, "app").process(70, MAIN, "probe", SIGNAL, 11)
    assert found(box, passed, exits=True) == []


def test_a_crash_is_not_blamed_if_a_test_or_a_script_went_on_after_it(box):
    def story(parent_flags=0, end=5000):
        parent = HangStory().process(MAIN, 1, "parent", code=1, flags=parent_flags, end=end)
        return parent.process(70, MAIN, "child", SIGNAL, 6, end=2000)

    assert found(box, story(), exits=True) == [("crash", None, None)]
    assert found(box, story().stays_in(11, "ATests.One:4", 500, 2000), exits=True) == []
    assert found(box, story(end=60_000), exits=True) == []
    assert found(box, story(SDK, 60_000), exits=True) == [("crash", None, None)]


def test_no_await_is_blamed_where_events_were_dropped(box):
    assert found(box, unanswered(HangStory()), hang="4s") != []
    story = unanswered(HangStory()).at(2000).event("Other", 1, b"", lost=1)
    assert found(box, story, hang="4s") == []


def test_the_kill_of_a_slow_crash_reporter_is_no_second_failure(box):
    story = HangStory().process(MAIN, 1, "app", SIGNAL, 6)
    assert found(box, story.process(70, MAIN, "createdump", SIGNAL, 9)) == [("crash", None, None)]


def test_an_exception_that_was_thrown_again_is_not_put_outside_the_application(box):
    story = HangStory().at(4000).own(13, utf16("SIGABRT", "System.IO.IOException", ""))
    method = "System.Runtime.ExceptionServices.ExceptionDispatchInfo.Throw()"
    story.own(14, pack("3I", 1, 0, 0) + utf16("System.Private.CoreLib.dll", method, ""))
    [diagnosis] = read(box, story)["diagnoses"]
    assert diagnosis["text"] == (
        "unhandled System.IO.IOException, "
        "first thrown at a place that only the process's stderr shows"
    )
