"""A flight recorder under load stays the same size. scripts/soak runs this; CI does not."""

import contextlib
import os
import statistics
import time

from oracle import assert_complete
from recording import NUMBERS, Recording, assert_nothing_left, read_summary, resident_kb, status

MINUTES = float(os.environ.get("SOAK_MINUTES", 20))
FILE_MB, KEEP = 4, 3


def disk_mb(folder):
    total = 0
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 2**20


def test_soak(box):
    flags = "--providers", NUMBERS, "--profile", "cpu-sampling", f"--rotate-size={FILE_MB}MB"
    run = Recording(box, "launch", *flags, f"--keep={KEEP}", scenario=("count", "end", 30))
    recorder, samples = status(box)["recorder_pid"], []
    end = time.monotonic() + MINUTES * 60
    while time.monotonic() < end:
        time.sleep(1)  # the sampling period
        descriptors = len(os.listdir(f"/proc/{recorder}/fd"))
        samples.append((resident_kb(recorder, "VmRSS") / 1024, descriptors, disk_mb(box.dir)))
    total = status(box)
    (box / "end").touch()
    run.front.finish()

    traces = read_summary(box)["traces"]
    print(
        f"\n{total['events']:,} events, {total['bytes'] >> 20} MB, up to {traces[-1]['path'][-13:]}"
    )
    quarter = len(samples) // 4
    quarters = [list(zip(*samples[i * quarter :][:quarter], strict=True)) for i in range(4)]
    for number, (memory, descriptors, disk) in enumerate(quarters, 1):
        print(
            f"quarter {number}: "
            f"memory {statistics.median(memory):.1f} MB (most {max(memory):.1f}), "
            f"descriptors {statistics.median(descriptors):.0f} (most {max(descriptors)}), "
            f"disk at most {max(disk):.1f} MB"
        )
    # The first quarter holds the warm-up.
    assert statistics.median(quarters[3][0]) < statistics.median(quarters[1][0]) + 0.5
    assert min(quarters[3][1]) <= min(quarters[1][1])
    assert max(sample[2] for sample in samples) < (KEEP + 2) * (FILE_MB + 1)
    assert len(traces) == KEEP and all(
        assert_complete(t["path"])["events_lost"] == 0 for t in traces
    )
    assert_nothing_left(box)
