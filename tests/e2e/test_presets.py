"""--with and --preset."""

import re
import shutil
import urllib.request

import pytest
from fake_runtime import FakeRuntime
from harness import QUICK_SDK, ROOT, target, until
from oracle import assert_complete, assert_whole, events_of
from recording import assert_has_work, read_summary
from sampling import SAMPLER, assert_in_order, live_samples, own_events
from workloads import start_service, workload

CLR = "Microsoft-Windows-DotNETRuntime"
TASKS = "System.Threading.Tasks.TplEventSource"


def asked_for(box, *flags):
    """{provider: (keywords, level, arguments)} of the session that those flags start."""
    runtime = FakeRuntime(box.tmp / "fake")
    front = box.start_ntrace("collect", "--dport", runtime.address, "--session", "s", *flags)
    front.expect("tracing")
    box.ntrace("stop", "s")
    front.finish()
    return {name: tuple(rest) for name, *rest in runtime.users[0].providers}


def test_with_adds_to_the_default_profiles(box):
    providers = asked_for(box, "--with", "Locks, alloc", "--with", "awaits,requests")
    assert providers[CLR] == (0x100003801D | 0x4000 | 0x80000000000, 5, "")
    assert providers[TASKS] == (0x82, 5, "")
    assert SAMPLER in providers


def test_with_adds_to_a_choice_and_leaves_its_arguments(box):
    chosen = "System.Runtime:0:4:EventCounterIntervalSec=5"
    providers = asked_for(box, "--providers", chosen, "--with", "counters,locks")
    assert providers == {
        "System.Runtime": (0, 4, "EventCounterIntervalSec=5"),
        CLR: (0x4000, 4, ""),
    }


def test_a_mistyped_name_gets_a_suggestion(box):
    assert "did you mean locks?" in box.ntrace("collect", "--with", "lock", code=3).err
    assert "service" in box.ntrace("collect", "--preset", "production", code=3).err


def test_allocations_and_counters_reach_the_report(box):
    flags = "--with", "alloc,counters", "-o", "t"
    box.ntrace("collect", *flags, "--", *workload("allocating", 2))
    report = box.ntrace("report", "t").out
    assert "Parts+Node" in report or "Node" in report.split("Allocations")[1]
    assert assert_complete(box / "t")["providers"]["System.Runtime"] > 10


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_requests_leave_out_query_strings_and_headers(box, runtime):
    service, port = start_service(box, runtime=runtime)
    flags = "--with", "requests", "-o", "t", "--session", "s", "--detach"
    box.ntrace("collect", "-p", service.pid, *flags)
    url = f"http://127.0.0.1:{port}/json?token=hunter2"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(2):
        direct.open(urllib.request.Request(url, headers={"Cookie": "id=hunter2"})).read()
    stops = "events", "t", "--event", "Request/Stop"  # they come after the responses
    until(lambda: box.ntrace(*stops, code=None).out.count("\n") == 2, "both requests to end")
    box.ntrace("stop", "s")
    events = events_of(box / "t", "Microsoft.AspNetCore.Hosting")
    assert sorted(e["name"] for e in events) == ["Request/Start"] * 2 + ["Request/Stop"] * 2
    assert events[0]["payload"] == {"method": "GET", "path": "/json"}
    content = (box / "t").read_bytes()
    assert b"hunter2" not in content and "hunter2".encode("utf-16-le") not in content


@pytest.mark.heavy
def test_tests_are_recorded_by_name(box):
    unbuilt = shutil.ignore_patterns("bin", "obj")
    shutil.copytree(ROOT / "tests/apps/Xunit", box.dir, dirs_exist_ok=True, ignore=unbuilt)
    flags = "--with", "tests", "--only", "testhost", "--sample-interval", "1s", "-o", "t"
    job = "dotnet", "test", "--disable-build-servers", "--filter", "Passes"
    box.ntrace("collect", *flags, "--", *job, env=QUICK_SDK)
    events = events_of(box / "t", "xUnit.TestEventSource")
    assert [event["payload"]["testName"] for event in events] == ["Sums.Passes"] * 2


def expansion(box):
    shown = " ".join(box.ntrace("collect", "--help").out.split())
    return re.search(r"service is (.*?--keep-size \w+)", shown)[1].split()


def test_the_help_shows_what_the_preset_stands_for(box):
    flags = expansion(box)
    assert {"--sample-interval", "--rotate-size", "--keep"} <= set(flags)
    by_name = asked_for(box, "--preset", "service")
    (box.tmp / "fake").unlink()
    flags.remove("--no-suspend")  # it is only for a command
    assert by_name == asked_for(box, *flags)


def test_the_command_line_wins_over_the_preset_wherever_it_stands(box):
    app = box.start(*target("work", "end"))
    flags = "--sample-interval", "100ms", "--preset", "service", "--rotate-time", "1s"
    more = "--keep", "2", "--session", "s", "--summary", "summary.json"
    box.start_ntrace("collect", "-p", app.ready(), "-o", "t.nettrace", *flags, *more)
    until((box / "t.0004.nettrace").exists, "three rotations")
    box.ntrace("stop", "s")
    older, newest = (trace["path"] for trace in read_summary(box)["traces"])
    assert len(list(box.dir.glob("*.nettrace"))) == 2
    assert int(own_events(newest, "Sampling")[-1]["payload"]["ThreadIntervalNs"]) == 100_000_000
    assert_in_order(assert_whole(older))


def test_with_on_the_command_line_adds_to_the_presets(box):
    providers = asked_for(box, "--preset", "service", "--with", "gc,counters")
    assert providers["System.Runtime"] == (0, 4, "EventCounterIntervalSec=1")
    assert providers[CLR] == (0x8001, 4, "")


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_the_preset_records_a_process_as_soon_as_it_attaches(box, runtime):
    app = box.start(*target("work", "end", runtime=runtime))
    flags = "--preset", "service", "--rotate-time", "0", "--rotate-size", "0"
    front = box.start_ntrace("collect", "-p", app.ready(), "-o", "t", *flags)
    until(lambda: live_samples(box, box / "t"), "samples")
    (box / "end").touch()
    assert "warning" not in front.finish().err
    assert_has_work(assert_in_order(assert_complete(box / "t")))


@pytest.mark.parametrize(("more", "keywords"), [((), 0x8001), (("--with", "locks"), 0xC001)])
def test_the_flight_recorder_has_lock_waits_only_if_asked(box, more, keywords):
    """They would make a process grow with each thread that it starts."""
    providers = asked_for(box, "--preset", "service", "--snapshot-on", "request=1s", *more)
    assert providers[CLR] == (keywords, 4, "")
