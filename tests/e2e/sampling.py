"""What the tests of sparse samples and thread times ask of a trace, as TraceEvent reads it."""

import collections
import json

from oracle import events_of

SAMPLER = "Microsoft-DotNETCore-SampleProfiler"


def own_events(path, name):
    return [event for event in events_of(path, "ntrace") if event["name"] == name]


def round_times(path):
    """The milliseconds of each round, by the samples of the thread that has most."""
    times = collections.defaultdict(list)
    for sample in events_of(path, SAMPLER):
        times[sample["thread"]].append(sample["time_ms"])
    return max(times.values(), key=len, default=[])


def assert_sparse(path, interval_ms, extra=0):
    """A busy machine can only make the rounds fewer, so their number has no tight lower bound."""
    times = round_times(path)
    assert len(times) >= 3
    assert len(times) <= (times[-1] - times[0]) / interval_ms + 2 + extra
    sampling = own_events(path, "Sampling")[-1]["payload"]
    assert int(sampling["ThreadIntervalNs"]) == interval_ms * 1_000_000


def assert_in_order(verdict):
    assert (verdict["events_lost"], verdict["time_inversions"]) == (0, 0)
    return verdict


def live_samples(box, path, kind="samples"):
    """The samples so far in a file that is still being written."""
    if not path.exists():
        return 0
    verdicts = box.ntrace("verify", "--json", path.relative_to(box.dir), code=None).out
    return json.loads(verdicts)[0].get(kind, 0) if verdicts.strip() else 0


def thread_seconds(path):
    """{thread: (user, kernel)}"""
    seconds = collections.defaultdict(lambda: (0, 0))
    for event in own_events(path, "ThreadTime"):
        payload = event["payload"]
        user, kernel = seconds[payload["ThreadId"]]
        seconds[payload["ThreadId"]] = (
            user + int(payload["UserNs"]) / 1e9,
            kernel + int(payload["KernelNs"]) / 1e9,
        )
    return seconds


def thread_names(path):
    names = (event["payload"] for event in own_events(path, "ThreadName"))
    return {name["ThreadId"]: name["Name"] for name in names}
