"""CPU time and sparse thread samples in `report` and `convert`: exact figures from made-up traces,
and real runtimes judged by programs that time their own parts."""

import collections
import gzip
import re

import pytest
from cpu_story import COMPILER, CpuStory, sampled_by_kernel
from story import MAIN, frame, phases
from test_convert import chromium_spans, convert, speedscope_spans
from test_report import page_data, record_hang, report, shown_groups
from workloads import truth, workload

from nettrace import RUNTIME


def milliseconds(rows, key="self_s"):
    return {row["name"]: round(1000 * row[key]) for row in rows if row[key]}


def cpu_selves(box, trace, *flags):
    return milliseconds(report(box, trace, *flags)["cpu"]["methods"])


def words(text):
    return " ".join(text.split())


def test_kernel_samples_with_native_frames_and_unsampled_kernel_time(box):
    summary = report(box, sampled_by_kernel(box / "p"))
    cpu = summary["cpu"]
    assert (cpu["source"], cpu["samples"], cpu["unsampled_kernel_s"]) == ("kernel", 180, 0.04)
    assert cpu["total_s"] == cpu["clock_s"] == 0.4 and not summary["notes"]
    assert milliseconds(cpu["methods"]) == {
        frame("Solve"): 200,
        "libc!memcpy": 100,
        "libclrjit!compile": 60,
        "[kernel]": 40,
    }
    assert milliseconds(cpu["threads"], "cpu_s") == {"dotnet": 340, ".NET Tiered Com": 60}
    assert [thread["id"] for thread in summary["threads"]] == [MAIN, 7]
    assert summary["samples"] == 800

    text = box.ntrace("report", "p").out
    assert re.search(r"\nCPU  400ms, 40ms of it in the kernel; 0.9\d cores", text)
    assert text.index("\nCPU") < text.index("\nWaiting") and "\nRunning" not in text
    assert re.search(r"25.0% +libc!memcpy +from App.Save", text)
    assert re.search(r"15.0% +libclrjit!compile +from \[.NET Tiered Com\]", text)
    assert "By thread: 85.0% dotnet, 15.0% .NET Tiered Com" in text
    assert "180 samples by the kernel" in text and "safe points" not in text


def test_kernel_frames_are_not_counted_twice(box):
    cpu = report(box, sampled_by_kernel(box / "p", kernel_frames=True))["cpu"]
    assert (cpu["total_s"], cpu["unsampled_kernel_s"]) == (0.4, 0)
    assert milliseconds(cpu["methods"])["kernel!vfs_write"] == 40


def test_a_window_cuts_samples_and_clocks_alike(box):
    selves = cpu_selves(box, sampled_by_kernel(box / "p"), "--from", "281ms", "--to", "320ms")
    assert selves == {"libc!memcpy": 20, "libclrjit!compile": 4, "[kernel]": 20}


def test_every_format_has_cpu_time_in_its_unit(box):
    trace, flags = sampled_by_kernel(box / "p"), ("--metric", "CPU")
    assert sorted(convert(box, trace, "folded", *flags).out.splitlines()) == [
        "[.NET Tiered Com];libc!clone;libclrjit!compile 60000000",
        "[dotnet];[kernel] 40000000",
        f"libc!start;{frame('Main')};{frame('Save')};libc!memcpy 100000000",
        f"libc!start;{frame('Main')};{frame('Solve')} 200000000",
    ]
    profiles = speedscope_spans(convert(box, trace, "speedscope", *flags).json)
    assert {name: [(s[-1], ms) for s, ms in spans] for name, spans in profiles.items()} == {
        f"Thread ({MAIN}) dotnet": [(frame("Solve"), 200), ("libc!memcpy", 100), ("[kernel]", 40)],
        f"Thread ({COMPILER}) .NET Tiered Com": [("libclrjit!compile", 60)],
    }
    lengths = collections.Counter()
    for _, name, start, end in chromium_spans(convert(box, trace, "chromium", *flags).json):
        lengths[name] += end - start
    assert (lengths["App.Solve()"], lengths["compile"]) == (200_000, 60_000)

    box.ntrace("convert", trace, "--format", "pprof", *flags)
    assert b"\x03cpu2\x0bnanoseconds" in gzip.decompress((box / "p.pprof").read_bytes())
    top = box.ntrace("report", trace, "topN", *flags).out.splitlines()[1].split()
    assert top == ["1.", frame("Solve"), "50%", "50%"]

    data = page_data(box, trace)
    rows = zip(data["samples"][::4], data["samples"][3::4], strict=True)
    total = sum(weight for series, weight in rows if data["series"][series]["metric"] == "cpu")
    assert total == pytest.approx(400_000, abs=200)


def test_without_a_metric_thread_samples_are_counted_as_ever(box):
    trace = sampled_by_kernel(box / "p")
    assert f"{frame('Main')};{frame('Solve')} 400\n" in convert(box, trace, "folded").out
    wall = convert(box, trace, "folded", "--metric", "wall").out
    assert f"{frame('Main')};{frame('Solve')} 400000000\n" in wall
    text = box.ntrace("report", trace, "--metric", "wall").out
    assert "\nCPU" not in text and "Running  50.0% of 800ms in 800 samples" in text


def test_lost_samples_cut_stacks_and_stubs(box):
    story = CpuStory(cpu_ms=1).at(1).on_cpu("Main Call ?").at(2).on_cpu("Deep", cut=True)
    trace = story.at(3).lost(1500, 1500).finish(box / "p")
    cpu = report(box, trace)["cpu"]
    assert (cpu["lost_samples"], cpu["lost_s"], cpu["cut_samples"]) == (1500, 1.5, 1)
    assert "1,500 CPU samples were lost, so 1.5s" in box.ntrace("report", trace).out
    folded = convert(box, trace, "folded", "--metric", "cpu")
    assert "samples were lost" in folded.err
    assert folded.out.splitlines() == [
        f"{frame('Main')};{frame('Call')} 1000000",
        f"[stack cut];{frame('Deep')} 1000000",
    ]


def test_time_that_the_kernels_samples_miss_is_said(box):
    trace = CpuStory(cpu_ms=1).at(1).on_cpu("Main").at(2000).used(2000).finish(box / "p")
    assert "cover only 1ms of the 2.0s" in words(box.ntrace("report", trace).out)


def test_a_trace_without_cpu_time(box):
    trace = phases(box / "p")
    assert report(box, trace)["cpu"] is None
    assert box.ntrace("report", trace).out.count("favour safe points") == 1
    for flags in [], ["topN"], ["--json"], ["--html", "p.html"]:
        assert "no CPU time" in box.ntrace("report", trace, *flags, "--metric", "cpu", code=2).err
    failed = box.ntrace("convert", trace, "--format", "folded", "--metric", "cpu", code=2)
    assert "--metric wall" in failed.err and [path.name for path in box.dir.iterdir()] == ["p"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("report p --metric heat", "wall"),
        ("report p --metric cpu --managed-only", "goes with thread samples"),
        ("convert p --format nettrace --metric cpu -o q", "takes no --metric"),
    ],
)
def test_refusals(box, arguments, message):
    phases(box / "p")
    assert message in box.ntrace(*arguments.split(), code=3).err


def estimated(box, cycle, used, queued=0):
    """The CPU milliseconds of each method in a second of a thread that goes round `cycle`, a stack
    for each millisecond, and whose clock says `used` of every 20. "~" marks those not running."""
    story = CpuStory(advice="Ask the kernel nicely.")
    story.at(0).framework("System.Threading.Thread", "Sleep")
    story.at(0).framework("System.Buffer", "BulkMoveWithWriteBarrier")
    story.at(0).framework("System.Threading.PortableThreadPool+WorkerThread", "WorkerThreadStart")
    for time in range(1, 1001):
        stack = cycle[time % len(cycle)]
        story.at(time).seen(f"Main {stack.strip('~')}", running="~" not in stack)
        if time % 20 == 0:
            story.at(time).used(used, queued=queued)
    selves = cpu_selves(box, story.finish(box / "p"))
    return {re.sub(r".*\.(\w+)\(.*", r"\1", name): ms for name, ms in selves.items()}


@pytest.mark.parametrize(
    "cycle, used, queued, expected",
    [
        (["Solve", "Hash~"], 20, 0, {"Solve": 500, "Hash": 500}),
        (["Solve", "Hash~"], 5, 15, {"Solve": 125, "Hash": 125}),
        (["Solve", "Recv~", "Recv~", "Recv~"], 5, 0, {"Solve": 250}),
        (["Hash~", "Sleep~", "Sleep~", "Sleep~"], 5, 0, {"Hash": 250}),
        (["Solve", "Sleep~"], 10, 10, {"Solve": 500}),
        (["Recv~"], 2, 0, {"[not sampled]": 100}),
        (["Copy BulkMoveWithWriteBarrier"], 20, 0, {"Copy": 1000}),
        (["Solve", "WorkerThreadStart~"], 12, 8, {"Solve": 500, "WorkerThreadStart": 100}),
    ],
    ids=[
        "native work",
        "busy machine",
        "native wait",
        "known wait",
        "queued",
        "unseen",
        "attractor",
        "idle pool thread",
    ],
)
def test_the_estimate_tells_work_from_waiting(box, cycle, used, queued, expected):
    assert estimated(box, cycle, used, queued) == expected


def test_the_estimate_says_what_it_is_and_gives_unsampled_threads_their_time(box):
    story = CpuStory(advice="Ask the kernel nicely.").at(0, COMPILER).named(".NET BGC")
    for time in range(1, 41):
        story.at(time).seen("Main")
    trace = story.at(40).used(40).at(40, COMPILER).used(10, 5).finish(box / "p")
    text = words(box.ntrace("report", trace).out)
    assert "CPU 55ms, placed by estimate" in text and "far off. Ask the kernel nicely." in text
    folded = convert(box, trace, "folded", "--metric", "cpu")
    assert "[.NET BGC];[not sampled] 15000000\n" in folded.out and "nicely" in folded.err
    assert report(box, trace)["cpu"]["advice"] == "Ask the kernel nicely."


@pytest.mark.parametrize(("first", "is_vouched_for"), [(70, False), (80, True)])
def test_the_estimate_ranks_only_a_method_that_is_far_ahead(box, first, is_vouched_for):
    story = CpuStory()
    for time in range(1, 201):
        story.at(time).seen("Work" if time % 100 < first else "Main")
    text = words(box.ntrace("report", story.at(200).used(200).finish(box / "p")).out)
    before, table = text.split("so in no order")
    assert ("Hottest lines" in before) == is_vouched_for and "Main" not in before
    table = table.split("By thread")[0]
    assert "%" not in table and table.index("Main") < table.index("Work")


def test_sparse_samples_weigh_by_time(box):
    """The shortest phase has the longest burst. A burst's last round may miss a thread."""
    story = CpuStory(thread_ms=100)
    for start, phase, rounds in (
        (0, "Long", 1),
        (300, "Short", 4),
        (400, "Long", 2),
        (700, "End", 2),
    ):
        for time in range(start, start + rounds):
            story.at(time + 1).seen(f"Main {phase}")
            if time == start or time < start + rounds - 1:
                story.at(time + 1, 7).seen("Idle", running=False)
            if time == start and start < 700:
                story.at(time + 1, 8).seen("Gone", running=False)
    trace = story.at(751).mark("end").finish(box / "p")
    summary = report(box, trace, "--to", "end")
    assert summary["sample_interval_s"] == 0.1 and summary["samples"] == 18
    expected = {frame("Long"): 600, frame("Short"): 100, frame("End"): 50, frame("Idle"): 750}
    assert milliseconds(summary["methods"]) == {**expected, frame("Gone"): 500}
    assert [(t["at_end"], t["unchanged_s"]) for t in summary["threads"][1:]] == [
        (True, 0.7),
        (False, 0.4),
    ]
    assert f"{frame('Long')} 600000000\n" in convert(box, trace, "folded").out
    assert box.ntrace("report", trace, "topN", "-n", "2").out.split()[-3] == frame("Long")
    text = box.ntrace("report", trace, "--to", "end").out
    assert "Stacks were taken every 100ms, and last 49ms before the end" in text


def test_a_thread_that_worked_between_sparse_samples_is_not_stuck(box):
    story = CpuStory(thread_ms=500)
    for time in range(500, 3001, 500):
        story.at(time, 1).seen("Poll", running=False).at(time, 2).seen("Stuck", running=False)
        story.at(time, 1).used(100)
    threads = report(box, story.finish(box / "p"))["threads"]
    assert [thread["unchanged_s"] for thread in threads] == [0, 2.5]


def test_a_lock_that_is_wanted_after_the_last_sparse_sample_has_its_own_stack(box):
    story = CpuStory(thread_ms=1000).at(1000).seen("Main Work")
    story.at(1500).event(RUNTIME, 81, bytes(3), stack=story.frames("Main Debit"))
    [group] = report(box, story.at(1900).finish(box / "p"))["thread_groups"]
    assert (group["blocked_on"], group["method"]) == ("lock", frame("Debit"))


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_a_real_deadlock_under_sparse_samples(box, runtime):
    flags = "--sample-interval", "200ms"
    trace = record_hang(box, "crowd", "Monitor", stuck=14, flags=flags, runtime=runtime)
    groups = shown_groups(box.ntrace("report", trace).out)[:2]
    assert all("on a lock" in group for group in groups)
    assert {re.search(r"Program\.(Debit|Credit)", g)[1] for g in groups} == {"Debit", "Credit"}


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_the_estimate_finds_each_part_of_real_native_work(box, runtime):
    """The runtime counts nearly all of this program as waiting."""
    flags = "--cpu-samples", "off", "-o", "a.nettrace"
    run = box.ntrace("collect", *flags, "--", *workload("native", "1", runtime=runtime))
    parts, cpu = truth(run), report(box, "a.nettrace")["cpu"]
    assert cpu["source"] == "estimate" and cpu["total_s"] == pytest.approx(cpu["clock_s"])
    for part in parts:
        assert any(f"{part}(" in m["name"] and m["total_s"] for m in cpu["methods"]), part
    assert any(thread["name"].startswith(".NET") for thread in cpu["threads"])
