"""Rare forms of names and of the runtime's events, each with its right value."""

import pytest
from recording import record_more
from workloads import ask_for, start_service, workload

from nettrace import MILLISECOND, RUNDOWN, RUNTIME, Trace, pack, utf16


def report(box, trace, *flags):
    return box.ntrace("report", trace.end().save(box / "t.nettrace"), *flags)


def test_an_aggressive_collection_is_induced(box):
    box.ntrace("collect", "-o", "t.nettrace", "--", *workload("aggressive"))
    collections = box.ntrace("report", "t.nettrace", "--json").json["gc"]
    assert collections["induced"] == collections["count"] == 1


def test_allocations_from_allocation_sampling(box):
    flags = "--clrevents", "gc+allocationsampling", "-o", "t.nettrace"
    box.ntrace("collect", *flags, "--", *workload("arrays"))
    top = box.ntrace("report", "t.nettrace", "--json").json["allocations"][0]
    assert top["type"] == "System.Int64[]"


@pytest.mark.parametrize("size, offset", [(24, 8), (204_800, 50_000)])
def test_an_allocation_sample_stands_for_the_bytes_that_were_passed_over(box, size, offset):
    """The runtime samples one byte in 102,400, and then none in the rest of that object."""
    sample = pack("IHQ", 0, 0, 0) + utf16("Row") + pack("3Q", 0, size, offset)
    trace = Trace().event(RUNTIME, 303, sample, version=0)
    [row] = report(box, trace, "--json").json["allocations"]
    assert row["bytes"] == 102_400 + size - offset


def test_a_lock_wait_of_mono_lasts_from_its_start_to_its_stop(box):
    trace = Trace().event(RUNTIME, 81, pack("BH", 0, 0))
    trace.now += 249 * MILLISECOND
    trace.event(RUNTIME, 91, pack("BH", 0, 0), version=0)
    contention = report(box, trace, "--json").json["contention"]
    assert (contention["count"], contention["wait_ms"]) == (1, 250)


def test_a_type_of_exception_is_counted_by_place(box):
    trace = Trace()
    thrown = utf16("System.IO.IOException", "gone") + pack("QIHH", 0, 0, 0x10, 0)
    for address in [0x1010] + [0x2010] * 1000:
        trace.event(RUNTIME, 80, thrown, stack=[address])
    summary = report(box, trace.rundown(A=0x1000, B=0x2000), "--json").json
    places = summary["metrics"]["exception"]["places"]
    assert [(p["method"], p["count"]) for p in places] == [
        ("App!App.B()", 1000),
        ("App!App.A()", 1),
    ]


@pytest.mark.parametrize(
    "kind, method, brief, top",
    [
        ("Shop.Cart", "<>n__0", "Cart.<>n__0", "Cart.<>n__0()"),
        (
            "Shop.Walker`1[System.__Canon]",
            "MoveNext",
            "Walker.MoveNext",
            "Walker`1[System.__Canon].MoveNext()",
        ),
    ],
)
def test_made_up_and_generic_names_are_readable(box, kind, method, brief, top):
    trace = Trace()
    for _ in range(200):
        trace.sample(0x1010)
    place = pack("QQQIII", 1, 0x7000, 0x1000, 0x100, 0x06000001, 8)
    trace.event(RUNDOWN, 144, place + utf16(kind, method, "void  ()", "")).rundown()
    assert f"  {brief}" in report(box, trace).out
    assert f"1. {top} " in box.ntrace("report", "t.nettrace", "topN").out


@pytest.mark.parametrize("runtime", ["8", "10"])  # .NET 11 names them
def test_the_stubs_of_a_warm_service_are_told_apart_by_their_callers(box, runtime):
    service, port = start_service(box, runtime=runtime)
    ask_for(port, [1])

    def innermost(*flags):
        flags = "--session=s", "-o", "t.nettrace", *flags
        front = box.start_ntrace("collect", "-p", service.pid, *flags)
        front.expect("tracing")
        record_more(box)
        box.ntrace("stop")
        front.finish()
        methods = box.ntrace("report", "t.nettrace", "--json").json["methods"]
        return {method["name"] for method in methods if method["self"]}

    by_rundown = innermost("--no-recovery")
    assert "?!? called by SocketAsyncEngine.EventLoop" in by_rundown and "?!?" not in by_rundown
    assert any("WaitForSocketEvents" in name for name in innermost()), "reading names it"
