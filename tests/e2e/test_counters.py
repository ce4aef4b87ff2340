"""Counters and instruments, against a program that knows their true values."""

import subprocess

import pytest
from harness import until
from workloads import ASPNET, workload

PROVIDERS = (
    "Lab:0:4:EventCounterIntervalSec=0.3,"
    "System.Diagnostics.Metrics:2:4:SessionId=s;Metrics=Shop;RefreshInterval=0.3"
)


@pytest.mark.parametrize("runtime", ASPNET)
def test_means_extremes_rates_and_units(box, runtime):
    app = box.start(*workload("counters", runtime=runtime), stdin=subprocess.PIPE)
    front = box.start_ntrace("collect", "-p", app.ready(), "--providers", PROVIDERS, "-o", "t")
    app.expect("measured")
    gauges = "events", "t", "--event", "GaugeValuePublished"
    until(lambda: box.ntrace(*gauges, code=None).out.count("\n") >= 20, "ten intervals")
    app.stdin.write(b"\n")
    app.stdin.flush()
    rates = "events", "t", "--event", "CounterRateValuePublished"
    until(lambda: '"errors"' in box.ntrace(*rates, code=None).out, "the errors")
    box.ntrace("stop")
    front.finish()

    rows = box.ntrace("report", "t", "--json").json["counters"]
    whole = {r["name"]: (r["min"], r["mean"], r["max"], r["unit"]) for r in rows}
    assert whole["Lab/latency"] == (10, 100, 910, "ms")
    assert whole["Lab/unused"] == (None, None, None, "")
    assert whole["Shop/temperature"] == (-4.5, -4.5, -4.5, "C")
    assert whole["Shop/size"] == (None, 100, None, "By")
    assert whole["Shop/size (99th percentile)"][2] == pytest.approx(910, rel=0.01)
    assert whole["Shop 2.0/temperature"][1] == 100
    intervals = box.ntrace("events", "t", "--event", "CollectionStart").out.count("\n")
    assert whole["Shop/errors"][:2] == (0, pytest.approx(90 / (0.3 * intervals), rel=0.25))
    assert whole["Shop/queue[till=north] (change while recorded)"] == (3, 3, 3, "")
    assert whole["Lab/ten-a-second"][1::2] == (pytest.approx(600, rel=0.15), "orders/min")
    assert whole["Shop/orders"][1::2] == (pytest.approx(10, rel=0.15), "orders/s")
    rows = [line.split() for line in box.ntrace("report", "t", "-n", 20).out.splitlines()]
    assert ["Lab/latency", "ms"] in [row[3:] for row in rows if row[:2] == ["100", "910"]]
    assert ["-", "-", "-", "Lab/unused"] in rows
