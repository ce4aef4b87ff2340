"""The HTML report and speedscope, in headless Chromium and Firefox. The steps are in browser.js."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest
from cpu_story import CpuStory, sampled_by_kernel
from hang_story import HangStory, ring
from harness import Sandbox, target
from job_story import (
    DOTNET,
    HERE,
    IN_HANG,
    RUNNING,
    SDK,
    build_and_test,
    killed_beside_a_busier_one,
    tell,
    working,
)
from optional_tools import find_node, need_browser
from story import MAIN, Story, phases, timed
from test_inspections import hostile_labels
from test_owners import CORE, HOSTING, KESTREL, SHUTDOWN, Service, library
from test_report import documented_flags, record, record_hang
from workloads import workload

pytestmark = pytest.mark.heavy


def hang_after_work(path):
    story = Story()
    for time in range(400):
        call = "Save" if time < 10 else "SaveAll" if time < 100 else "Stuck"
        story.at(time + 5).seen(f"Main {call}", running=time < 100)
        story.at(time + 5.01, 7).seen("", running=False)
    return story.finish(path)


def crowded(path):
    """A wide call, a deep one and a rare one, and GC pauses that are shorter than a slice."""
    story, deep = Story(), " ".join(f"Call{depth}" for depth in range(60))
    for time in range(1500):
        calls = "Rare" if time == 700 else "Wide" if time % 3 else f"{deep} Deepest"
        story.at(time).seen(f"Main {calls}").at(time + 0.01, 7).seen("Worker Idle", running=False)
        if time % 101 == 100:
            story.at(time + 0.1).suspend(1).at(time + 0.2).collect(0).at(time + 0.3).restart()
    return story.finish(path)


def lines(path):
    story = HangStory().stays_in(MAIN, "Shop.Run:3 Cart.Pay:20 Thread.Sleep", 2500, 5000)
    for time, line in (100, 11), (200, 11), (300, 11), (2000, 14):
        story.at(time).throw("Oops", "it broke", f"Shop.Run:3 Cart.Pay:{line}")
    return story.finish(path)


def hung_job(folder):
    """A script runs the SDK, whose test host deadlocks, and three tools. Two have traces."""
    folder.mkdir()
    host = ring(HangStory()).at(4990)
    host.process(10, 1, "sh ci.sh", RUNNING, flags=IN_HANG)
    host.process(20, 10, "dotnet test", RUNNING, flags=IN_HANG | DOTNET | SDK)
    host.process(MAIN, 20, "dotnet App.dll", RUNNING, flags=IN_HANG)
    tell(host, 40, 10, "dotnet Lost.dll", 40, 100, flags=DOTNET)
    host.finish(folder / "host.nettrace", hang="3s")
    for pid, stack, code in (50, "Pass", 0), (60, "Fail", 3):
        tool = working(pid, stack)
        tell(tool, pid, 10, "dotnet Tool.dll", pid, 100, code=code, flags=HERE | DOTNET)
        tool.finish(folder / f"{pid}.nettrace")
    return folder


def idle_service(path):
    """An action that was inlined blocks, and another awaits, while Main and a loop only sleep."""
    story, sleep = Service(), f"{CORE}!Monitor.Wait"
    for time in range(20):
        story.at(time).seen(f"Shop!Program.Main:12 {HOSTING}.Run {sleep}", running=False)
        story.at(time, 7).seen(f"{KESTREL} Dynamic!dynamicClass.lambda_method5 {sleep}", False)
    story.time = 20
    story.awaits(90, "Shop!Janitor+<ExecuteAsync>d__0.MoveNext:4")
    story.awaits(30, f"{KESTREL} Shop!Api+<Slow>d__1.MoveNext:9")
    return story.awaits(90, f"Shop!Program.Main:12 {SHUTDOWN}").finish(path)


def copying(path, **milliseconds):
    """Each of these methods spends that long in the framework's Copy."""
    story = CpuStory().framework("System.Buffer", "Copy")
    calls = [name for name, length in milliseconds.items() for _ in range(length)]
    for time, name in enumerate(calls):
        story.at(time + 1).seen(f"Main {name} Copy")
    return story.finish(path)


def diff(before, after):
    return "diff", before, after, "--metric", "wall"


def outweighed(path):
    many = [f"Part{n}" for n in range(30)]
    return diff(
        copying(path.with_suffix(".a"), Grows=10, Gone=25, **dict.fromkeys(many, 30)),
        copying(path.with_suffix(".b"), Grows=190, **dict.fromkeys(many, 22)),
    )


def slower_step(path):
    before = timed(path.with_suffix(".a"), Load=400, Step=400)
    return diff(before, timed(path.with_suffix(".b"), Load=420, Step=1200))


def without_samples(path):
    return Story().collect(0).finish(path)


def hung_process(folder):
    return hung_job(folder) / "host.nettrace"


def unexplained_hang(path):
    story = working(MAIN, "Main")
    return tell(story, MAIN, 1, "dotnet build", 0, 10, RUNNING, flags=HERE | SDK | IN_HANG).finish(
        path
    )


def part_of_a_job(folder):
    return "report", hung_job(folder), "--process", MAIN


# What makes each page, and the scenarios for it. A maker returns a trace, or ntrace's arguments.
PAGES = {
    phases: "phases address figures keyboard narrow theme",
    crowded: "pauses reveal typing tabs escape",
    hang_after_work: "hang",
    lines: "lines",
    library: "owners",
    idle_service: "idle",
    sampled_by_kernel: "cpu follow",
    without_samples: "empty",
    slower_step: "diff narrow",
    outweighed: "colours",
    build_and_test: "job",
    killed_beside_a_busier_one: "diagnosis",
    hung_job: "untraced phone",
    hung_process: "hung",
    unexplained_hang: "unexplained",
    part_of_a_job: "leftOut",
    hostile_labels: "inspection narrow",
}


class Browsers:
    """Starts each browser, and makes each page, when it is first needed."""

    def __init__(self):
        self.box, self.running = Sandbox(), {}

    def page(self, make):
        page = self.box / f"{make.__name__}.html"
        if not page.exists():
            made = make(self.box / make.__name__)
            self.box.ntrace(
                *(made if isinstance(made, tuple) else ("report", made)), "--html", page
            )
        return page

    def drive(self, scenarios, file, name="chromium"):
        if name not in self.running:
            need_browser(name)
            self.running[name] = subprocess.Popen(
                [find_node(), Path(__file__).with_name("browser.js"), name],
                env=self.box.env | {"HOME": str(self.box.tmp)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        for scenario in scenarios.split():
            print(json.dumps([scenario, str(file)]), file=self.running[name].stdin, flush=True)
            if fault := json.loads(self.running[name].stdout.readline()):
                pytest.fail(f"{scenario}: {fault}", pytrace=False)

    def close(self):
        for browser in self.running.values():
            browser.communicate()
        self.box.close()


@pytest.fixture(scope="module")
def browsers():
    shared = Browsers()
    yield shared
    shared.close()


@pytest.mark.parametrize(
    "make, scenario", [(make, name) for make, names in PAGES.items() for name in names.split()]
)
def test_a_made_up_trace(browsers, make, scenario):
    browsers.drive(scenario, browsers.page(make))


def test_firefox(browsers):
    for make, scenarios in [
        (phases, "phases address figures keyboard narrow"),
        (crowded, "typing"),
        (build_and_test, "job"),
    ]:
        browsers.drive(scenarios, browsers.page(make), "firefox")


def test_every_metric_of_a_real_trace(box, browsers):
    flags = "--with", "alloc,locks,exceptions,awaits", "-o", "t.nettrace"
    box.ntrace("collect", *flags, "--", *workload("costs"))
    box.ntrace("report", "t.nettrace", "--html", "t.html")
    browsers.drive("metrics narrow phone", box / "t.html")


def test_a_heap(box, browsers):
    pid = box.start(*target("keep", "event")).ready()
    box.ntrace("heap", "-p", pid, "-o", "t.nettrace")
    box.ntrace("report", "t.nettrace", "--html", "t.html")
    browsers.drive("heap narrow", box / "t.html")


def test_a_real_trace_with_odd_names(box, browsers):
    box.ntrace("collect", "-o", "a.nettrace", "--", *target("awkward"))
    box.ntrace("report", "a.nettrace", "--html", "a.html")
    browsers.drive("names", box / "a.html")
    box.ntrace("convert", "a.nettrace", "--format", "speedscope")
    browsers.drive("speedscope", box / "a.speedscope.json")


@pytest.mark.parametrize(
    "scenario, words, stuck, section",
    [
        ("deadlock", "crowd Lock", 14, "Lock contention"),
        ("awaits", "unanswered Wait", 1, "Awaits at the end"),
        ("hint", "unanswered Wait", 1, "Counters"),
    ],
)
def test_a_page_of_a_hang(box, browsers, scenario, words, stuck, section):
    trace = record_hang(box, *words.split(), stuck=stuck, flags=documented_flags(section))
    box.ntrace("report", trace, "--html", "a.html")
    browsers.drive(scenario, box / "a.html")


def test_a_long_message_that_would_reverse_text(box, browsers):
    box.ntrace("report", record(box, "shout"), "--html", "a.html")
    browsers.drive("shout", box / "a.html")


def test_a_page_of_countless_stacks_is_small_and_loses_no_sample(box):
    story, draw = Story(), random.Random(1)
    for _ in range(1500):
        story.seen(["Main", *draw.choices("ABCDEFGH", k=98)])
    story.finish(box / "a.nettrace")
    page = box.ntrace("report", "a.nettrace", "--html", "-").out
    data = json.loads(re.search(r'application/json">(.*?)</script>', page, re.S)[1])
    assert data["pruned"] and len(page) < 5_000_000
    assert sum(data["samples"][3::4]) == 1500
