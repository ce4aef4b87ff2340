"""Where the time went until a program was ready, and the condition that stops there."""

import re

import pytest
from cpu_story import CpuStory
from harness import NTRACE, target
from shop import line_of, start_shop


def start(path, ready, is_marked=True):
    """A start of 20 ms of the JIT, 30 of a static constructor's sleep, and then Load. Thread 7 is
    at work all the while."""
    story = CpuStory(cpu_ms=1)
    story.framework("System.Threading.Thread", "Sleep")
    for time in range(1, ready + 100):
        stack = "Main Build" if time <= 20 else "Main .cctor" if time <= 50 else "Main Load"
        stack = stack if time <= ready else "Main Serve"
        sleeps = "cctor" in stack
        story.at(time).seen(stack + " Sleep" * sleeps, running=time > 50)
        if not sleeps:
            story.at(time + 0.01).on_cpu(stack + " libclrjit.so!compile" * (time <= 20))
        story.at(time + 0.02, 7).seen("Worker Poll")
        if time == ready and is_marked:
            story.at(time + 0.9).mark("ready")
        elif time == ready:
            story.at(time + 0.9).event("Microsoft.AspNetCore.Hosting", 6, b"", "ServerReady")
    return story.finish(path)


def test_each_moment_counts_once_for_the_main_threads_line(box):
    startup = box.ntrace("report", start(box / "t.nettrace", 150), "--json").json["startup"]
    places = {place["method"]: place["time_s"] for place in startup["places"] if place["method"]}
    truth = {"App!App.Load()": 0.1, "App!App..cctor()": 0.03, "App!App.Build()": 0.02}
    assert places == pytest.approx(truth, abs=0.002)
    assert list(places) == list(truth)
    parts = [startup[f"{key}_s"] for key in ("jit", "waiting", "running", "static_constructors")]
    assert parts == pytest.approx([0.02, 0.03, 0.1, 0.03], abs=0.002)
    assert "Start-up  151ms until the mark `ready`" in box.ntrace("report", "t.nettrace").out
    assert "Start-up" not in box.ntrace("report", "t.nettrace", "--from", "10ms").out


@pytest.mark.parametrize(("ready", "is_shown"), [(400, False), (600, True)])
def test_unasked_only_a_slow_start_is_shown(box, ready, is_shown):
    trace = start(box / "t.nettrace", ready, is_marked=False)
    assert ("until the server was ready" in box.ntrace("report", trace).out) == is_shown


def test_the_condition_stops_at_the_server_and_the_report_leads_with_the_users_line(box, database):
    collect = NTRACE, "collect", "-o", "t.nettrace", "--stop-on", "ready", "--"
    shop, _ = start_shop(box, database, *collect, env={"SHOP_WARMS_UP": "1"})
    shop.finish(124)
    section = re.search(r"Start-up .*?\n\n", box.ntrace("report", "t.nettrace").out, re.S)[0]
    assert "until the server was ready" in section
    assert re.search(rf"{line_of('the slow start')} +in Microsoft.EntityFrameworkCore", section)
    assert re.search(r"By package: \S+ Microsoft.EntityFrameworkCore", section)
    startup = box.ntrace("report", "t.nettrace", "--json").json["startup"]
    assert startup["static_constructors_s"] > 0
    assert "Shop!Rates..cctor()" in [place["method"] for place in startup["places"]]


def test_any_program_can_mark_that_it_is_ready(box):
    flags = "--session", "s", "-o", "t.nettrace", "--stop-on", "ready"
    front = box.start_ntrace("collect", *flags, "--", *target("work", "end"))
    front.ready()
    box.ntrace("mark", "s", "ready")
    front.finish(124)
    assert "until the mark `ready`" in box.ntrace("report", "t.nettrace").out
