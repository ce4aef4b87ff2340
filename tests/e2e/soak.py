"""A flight recorder under load stays the same size. scripts/soak runs this; CI does not."""

import contextlib
import itertools
import os
import shutil
import statistics
import subprocess
import time
from typing import NamedTuple

from oracle import assert_whole, judge
from recording import NUMBERS, Recording, assert_nothing_left, read_summary, resident_kb, status
from workloads import CAUSES, WORKLOADS, ask_for

MINUTES = float(os.environ.get("SOAK_MINUTES", 20))


def disk_mb(folder):
    total = 0
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 2**20


class Sample(NamedTuple):
    memory: float
    descriptors: int
    disk: float


def sample(recorder, folder):
    descriptors = len(os.listdir(f"/proc/{recorder}/fd"))
    return Sample(resident_kb(recorder, "VmRSS") / 1024, descriptors, disk_mb(folder))


def assert_flat(samples, most_growth_mb, most_disk_mb):
    length = len(samples) // 4
    quarters = [Sample(*zip(*samples[i * length :][:length], strict=True)) for i in range(4)]
    for number, (memory, descriptors, disk) in enumerate(quarters, 1):
        print(
            f"quarter {number}: "
            f"memory {statistics.median(memory):.1f} MB (most {max(memory):.1f}), "
            f"descriptors {statistics.median(descriptors):.0f} (most {max(descriptors)}), "
            f"disk at most {max(disk):.1f} MB"
        )
    _warm_up, early, _, late = quarters
    assert statistics.median(late.memory) < statistics.median(early.memory) + most_growth_mb
    assert statistics.median(late.descriptors) <= statistics.median(early.descriptors)
    assert max(one.disk for one in samples) < most_disk_mb


def test_a_flood_of_events(box):
    file_mb, keep = 4, 3
    flags = "--providers", NUMBERS, "--profile", "cpu-sampling", f"--rotate-size={file_mb}MB"
    run = Recording(box, "launch", *flags, f"--keep={keep}", scenario=("count", "end", 30))
    recorder, samples = status(box)["recorder_pid"], []
    end = time.monotonic() + MINUTES * 60
    while time.monotonic() < end:
        time.sleep(1)  # the sampling period
        samples.append(sample(recorder, box.dir))
    total = status(box)
    (box / "end").touch()
    run.front.finish()

    traces = read_summary(box)["traces"]
    print(f"\n{total['events']:,} events, up to {traces[-1]['path'][-13:]}")
    assert_flat(samples, 0.5, (keep + 2) * (file_mb + 1))
    assert len(traces) == keep
    assert all(assert_whole(trace["path"])["events_lost"] == 0 for trace in traces)
    assert_nothing_left(box)


def test_a_service_with_slow_requests_and_restarts(box):
    """Each life has a slow request every 15 s, and ends after a minute: by a kill, or in order."""
    keep_mb, name = 64, f"Shop{box.home.name}"
    for ending in ".dll", ".runtimeconfig.json":
        shutil.copy(WORKLOADS.with_suffix(ending), box / (name + ending))
    (box / "uploaded").mkdir()
    front = box.start_ntrace(
        *("collect", "-n", name, "--follow", "--preset=service", "--snapshot-on=request=500ms"),
        *("--rotate-size=4MB", f"--keep-size={keep_mb}MB", "-o", "f/", "--session=s"),
        *("--after-each", 'test $NTRACE_FILE_KIND = trace || mv "$NTRACE_FILE" uploaded'),
        "--summary=summary.json",
    )
    recorder, samples, lives = status(box)["recorder_pid"], [], 0
    slow_orders = itertools.cycle(CAUSES)
    end = time.monotonic() + MINUTES * 60
    while time.monotonic() < end:
        service = box.start("dotnet", name + ".dll", "service", stdin=subprocess.PIPE)
        port = int(service.expect(r"port (\d+)")[1])
        for second in range(60):
            began = time.monotonic()
            ask_for(port, [*range(1000, 2000), *([next(slow_orders)] if second % 15 == 5 else [])])
            time.sleep(max(0, began + 1 - time.monotonic()))  # the sampling period
            samples.append(sample(recorder, box / "f"))
        lives += 1
        service.kill() if lives % 2 else service.stdin.close()
        service.wait()
    box.ntrace("stop")
    front.finish()

    summary, snapshots = read_summary(box), list((box / "uploaded").iterdir())
    print(f"\n{lives} lives, {len(snapshots)} snapshots; warnings: {summary['warnings']}")
    assert_flat(samples, 2, keep_mb + 24)
    assert len(snapshots) == len(summary["snapshots"]) >= min(lives, 50)
    for path in *snapshots, *(trace["path"] for trace in summary["traces"]):
        verdict = judge(path)
        assert verdict["opens"] and not verdict["events_lost"] and not verdict["time_inversions"]
        assert path not in snapshots or verdict["sealed"] or assert_whole(path)
    assert_nothing_left(box)
