"""`ntrace diff`, on programs whose change is known."""

import pytest
from cpu_story import CpuStory
from hang_story import HangStory
from harness import Sandbox
from story import frame, timed
from workloads import workload

WALL = "--metric", "wall"


@pytest.fixture(scope="module")
def runs():
    """Two like runs, and one in which Stages.Price does three times as much."""
    box = Sandbox()
    for name, factor in dict(a=1, b=1, slow=3).items():
        box.ntrace("collect", "--with", "alloc", "-o", name, "--", *workload("stages", factor, 10))
    yield box
    box.close()


def assert_comes_first(box, metric, name):
    diff = box.ntrace("diff", "a", "slow", "--metric", metric, "--json").json
    assert name in diff["culprit"]["method"]
    assert diff["methods"][0]["name"] == diff["culprit"]["method"]
    assert sum(method["change"] for method in diff["methods"]) == diff["total"]["change"]
    assert f"{name} shrank" in box.ntrace("diff", "slow", "a", "--metric", metric).out


def test_a_method_that_allocates_three_times_as_much_comes_first(runs):
    assert_comes_first(runs, "alloc", "Stages.Price")


def test_a_method_that_computes_three_times_as_much_comes_first(box):
    for name, factor in dict(a=1, slow=3).items():
        story = CpuStory(cpu_ms=1)
        for time, call in enumerate(["Parse"] * 900 + ["Price"] * 300 * factor):
            story.at(time).on_cpu(f"Main {call}")
        story.finish(box / name)
    assert_comes_first(box, "cpu", "App.Price")


@pytest.mark.parametrize("parse, culprit", [(2400, "App.Price"), (1800, None)])
def test_a_shared_helper_does_not_hide_the_caller_that_grew(box, parse, culprit):
    """In the second case, the helper's time is only seen under another caller."""
    for name, (first, second) in dict(a=(2400, 300), b=(parse, 900)).items():
        story = CpuStory(cpu_ms=1)
        for time, call in enumerate(["Parse"] * first + ["Price"] * second):
            story.at(time).on_cpu(f"Main {call} Churn")
        story.finish(box / name)
    diff = box.ntrace("diff", "a", "b", "--json").json
    assert {method["verdict"] for method in diff["methods"]} == {"noise"}
    if culprit:
        assert culprit in diff["culprit"]["method"] and "Churn" in diff["culprit"]["callee"]
    else:
        assert diff["culprit"] is None


def test_like_runs_allocate_alike(runs):
    assert runs.ntrace("diff", "a", "b", "--metric", "alloc", "--json").json["culprit"] is None


def test_a_test_whose_delay_was_tripled(box):
    for name, retry_ms in dict(before=600, after=1800).items():
        story, time = HangStory().at(50).used(1), 100
        for task, (test, length) in enumerate(dict(Connects=2000, Retries=retry_ms).items(), 1):
            story.at(time).xunit("start", f"DelayTests.{test}")
            story.awaits(f"DelayTests.{test}*:3", task, waiter=0)
            story.at(time := time + length).resumes(task).xunit("stop", f"DelayTests.{test}")
            time += 10
        (box / name).mkdir()
        story.finish(box / name / "host.nettrace", exits=True)
    culprit = box.ntrace("diff", "before", "after", "--json").json["culprit"]
    assert culprit["test"] == "DelayTests.Retries"
    diff = box.ntrace("diff", "before", "after", "--metric", "await", "--json").json
    assert "Retries" in diff["culprit"]["method"]


def test_a_difference_that_luck_explains_is_no_change(box):
    sides = timed(box / "a", Load=400, Rare=2), timed(box / "b", Load=430, Rare=8)
    diff = box.ntrace("diff", *sides, *WALL, "--json").json
    assert diff["culprit"] is None
    assert {method["verdict"] for method in diff["methods"]} == {"noise"}
    assert "No method of the application changed" in box.ntrace("diff", *sides, *WALL).out


def test_a_slower_machine_is_not_a_slower_method(box):
    before = timed(box / "a", Load=2000, Solve=2000, Save=2000, Step=500)
    after = timed(box / "b", Load=3200, Solve=3200, Save=3200, Step=2400)
    diff = box.ntrace("diff", before, after, *WALL, "--json").json
    assert [m["name"] for m in diff["methods"] if m["verdict"] == "grew"] == [frame("Step")]
    assert "slower machine" in " ".join(diff["conclusions"])


@pytest.mark.parametrize("limit, code", [("60", 0), ("40", 2), (" 49.5 % ", 2), ("0", 2)])
def test_the_gate(box, limit, code):
    sides = timed(box / "a", Load=400), timed(box / "b", Load=400, Step=200)
    run = box.ntrace("diff", *sides, *WALL, "--fail-above", limit, "--markdown", code=code)
    assert "App.Step" in run.out and ("the total grew" in run.err) == bool(code)
    box.ntrace("diff", *reversed(sides), *WALL, "--fail-above", limit)


@pytest.mark.parametrize(
    "arguments, code, message",
    [
        ("a", 3, "BEFORE AFTER"),
        ("a a --fail-above much", 3, "a percentage"),
        ("a a --json --markdown", 3, "choose one"),
        ("- -", 3, "only one"),
        ("a a --html b.nettrace", 3, "a trace's name"),
        ("a a --metric lock", 2, "--with locks"),
        ("a missing --metric wall", 3, "missing"),
    ],
)
def test_refusals(box, arguments, code, message):
    timed(box / "a", Load=10)
    assert message in box.ntrace("diff", *arguments.split(), code=code).err
