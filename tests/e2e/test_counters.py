"""Counters and instruments, against a program that knows their true values."""

import subprocess

import pytest
from harness import until
from workloads import ASPNET, workload

from nettrace import STRING, Trace, pack, utf16

METRICS = "System.Diagnostics.Metrics"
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
    assert 0 == whole["Shop/errors"][0] < whole["Shop/errors"][1] < whole["Shop/errors"][2]
    assert whole["Shop/queue[till=north] (change while recorded)"] == (3, 3, 3, "")
    for name, unit in ("Lab/ten-a-second", "orders/min"), ("Shop/orders", "orders/s"):
        assert whole[name][1] > 0 and whole[name][3] == unit
    rows = [line.split() for line in box.ntrace("report", "t", "-n", 20).out.splitlines()]
    assert ["Lab/latency", "ms"] in [row[3:] for row in rows if row[:2] == ["100", "910"]]
    assert ["-", "-", "-", "Lab/unused"] in rows


def test_a_rate_is_over_the_true_length_of_its_intervals(box):
    def send(provider, event_id, name, **texts):
        trace.event(provider, event_id, utf16(*texts.values()), name, [(k, STRING) for k in texts])

    trace, start = Trace(), 0
    for seconds, orders, errors in (1, 10, None), (3, 90, None), (1, 0, 90):
        span = pack("QQ", start * 10**7, (start := start + seconds) * 10**7)
        trace.event(METRICS, 2, utf16("s") + span, "CollectionStart")
        polled = dict(Increment=str(orders), IntervalSec=str(seconds))
        send("Lab", 1, "EventCounters", Name="orders", DisplayRateTimeScale="00:01:00", **polled)
        for name, rate in ("orders", orders), ("errors", errors):
            if rate is not None:
                counted = dict(meterName="Shop", instrumentName=name, rate=str(rate))
                send(METRICS, 4, "CounterRateValuePublished", **counted)
    rows = box.ntrace("report", trace.end().save(box / "t"), "--json").json["counters"]
    assert {r["name"]: (r["min"], r["mean"], r["max"], r["unit"]) for r in rows} == {
        "Lab/orders": (0, 1200, 1800, "/min"),
        "Shop/orders": (0, 20, 30, "/s"),
        "Shop/errors": (0, 18, 90, "/s"),
    }
