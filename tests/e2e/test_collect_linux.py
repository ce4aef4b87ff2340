"""Files of `dotnet-trace collect-linux`, which many processes share. All here are synthetic."""

import json

import pytest
from harness import SHARED

from nettrace import MILLISECOND, START, Trace, pack, sized, var, vstr

VAR, CHAR8 = 21, 23
KERNEL = 0xFFFF_FFFF_8100_0000


def text(words):
    return sized(words.encode())


class Machine(Trace):
    """Every process has its code at the same addresses. Thread N + 1 is of process N."""

    def __init__(self):
        super().__init__(version=6)
        self.data = b"Nettrace" + pack("III", 0, 6, 0)
        clock = pack("8HQQI", 2025, 3, 6, 1, 12, 0, 0, 0, START, 10**9, 8)
        rate = vstr("ExpectedCPUSamplingRate") + vstr(str(2 * MILLISECOND))
        self.block(1, clock + pack("I", 1) + rate)

    def turn_to(self, pid):
        self.block(6, sized(var(1) + b"\2" + var(pid) + b"\3" + var(pid + 1)))

    def system(self, event_id, name, **fields):
        types = [(k, CHAR8 if isinstance(v, str) else VAR) for k, v in fields.items()]
        payload = b"".join(text(v) if isinstance(v, str) else var(v) for v in fields.values())
        self.event("Universal.System", event_id, payload, name, types)

    def process(self, pid, name, files):
        """`files` is {path: {start: symbol}}."""
        self.turn_to(pid)
        self.system(0, "ExistingProcess", NamespaceId=pid, Name=name, NamespaceName="Unknown")
        for number, (path, symbols) in enumerate(files.items()):
            place = dict(StartAddress=min(symbols), EndAddress=max(symbols) + 0xFF, FileOffset=0)
            self.system(3, "ProcessMapping", Id=number, **place, FileName=path, MetadataId=0)
            for start, symbol in symbols.items():
                place = dict(StartAddress=start, EndAddress=start + 0xFF)
                self.system(4, "ProcessSymbol", Id=0, MappingId=number, **place, Name=symbol)

    def burn(self, count, *stack):
        for _ in range(count):
            self.event("Universal.Events", 1, var(1), "cpu", [("Value", VAR)], stack=stack)


@pytest.fixture
def machine(box):
    trace = Machine()
    add = "instance int32 [Shop] Shop.Cart::Add(class [System.Runtime]System.String)[Tier1]"
    trace.process(100, "shop", {"/memfd:doublemapper": {0x1000: add}, "vmlinux": {KERNEL: "read"}})
    trace.burn(30, KERNEL + 0xFF, 0x1010)
    trace.process(200, "gzip", {"/bin/gzip": {0x1000: "deflate"}})
    trace.burn(10, 0x1010)
    trace.burn(10, 0x1100)
    trace.system(2, "ProcessExit")
    return trace.end().save(box / "machine.nettrace")


def folded(box, *words):
    lines = box.ntrace("convert", *words, "--format=folded", "-o-").out.splitlines()
    return {line.rsplit(" ", 1)[0].split(";")[-1]: int(line.split()[-1]) for line in lines}


def test_each_process_has_its_own_names(box, machine):
    report = box.ntrace("report", machine, "--json").json
    assert [(p["pid"], p["name"], p["cpu_s"]) for p in report["processes"]] == [
        (100, "shop", 0.06),
        (200, "gzip", 0.04),
    ]
    assert {m["name"] for m in report["cpu"]["methods"] if "[thread" not in m["name"]} == {
        "vmlinux!read",
        "Shop!Shop.Cart.Add(class [System.Runtime]System.String)",
    }
    together = folded(box, machine)
    assert together["vmlinux!read"] == 3 * together["gzip!deflate"] == 3 * together["?!?"]
    assert folded(box, machine, "--process=gzip").keys() == {"gzip!deflate", "?!?"}
    assert box.ntrace("report", machine, "--process=shop", "--json").json["duration_s"] > 0.055
    assert "shop (100), gzip (200)" in box.ntrace("report", machine, "--process=no", code=3).err
    assert "read" in box.ntrace("report", machine, "topN").out


def test_verify_counts_native_frames(box, machine):
    [verdict] = box.ntrace("verify", machine, "--json", "--min-named=0.9", code=2).json
    assert (verdict["named_frames"], verdict["processes"]) == (70 / 80, 2)
    assert verdict["notes"] == ["The file has no symbols for the unnamed frames."]


def test_a_process_past_the_busiest_can_be_chosen(box):
    trace = Machine()
    for pid in range(100, 140, 2):
        trace.process(pid, f"job{pid}", {"/bin/job": {0x1000: f"work{pid}"}})
        trace.burn(pid - 99, 0x1000)
    path = trace.end().save(box / "t.nettrace")
    assert (
        len(box.ntrace("report", path, "--json").json["processes"]) == len(folded(box, path)) == 20
    )
    assert box.ntrace("report", path, "--json", "--process=job100").json["pid"] == 100
    assert "the 4 least busy" in box.ntrace("events", path, "--process=job").err


def test_the_file_that_traceevent_has_read(box, shared_traces):
    path = SHARED / "cases/collect-linux.nettrace"
    for pid, name in (100, "shop"), (200, "billing"):
        report = box.ntrace("report", path, "--json", "--process", name).json
        assert (report["pid"], report["name"], report["gc"]["count"]) == (pid, name, 10)
        assert [e["count"] for e in report["exceptions"]] == [10]
        methods = {m["name"]: m["self_s"] for m in report["cpu"]["methods"]}
        assert methods == {
            f"libz.so!deflate_{name}": 0.5,
            "libz.so!main": 0,
            f"[thread {pid + 1}]": 0,
        }
    events = list(map(json.loads, box.ntrace("events", path, "--stacks").out.splitlines()))
    assert events[0]["payload"] == {"NamespaceId": 100, "Name": "shop", "NamespaceName": "Unknown"}
    assert {(e["pid"], e["stack"][0]) for e in events if e["event"] == "cpu"} == {
        (100, "libz.so!deflate_shop"),
        (200, "libz.so!deflate_billing"),
    }
    assert "100.0% of frames named" in box.ntrace("verify", path, "--min-named=1").out
    box.ntrace("report", path, "--html", "page.html")
    assert "deflate_billing" in (box / "page.html").read_text()


def test_labels_override_a_type(box):
    trace = Trace(version=6).event("Lab", 1, b"", "Pay")
    trace.block(8, pack("II", 1, 2) + bytes([0x87, 1, 0x09, 4, 0x87, 2]))
    for labels in 1, 2, 0:
        trace.sequence += 1
        record = pack("IIQQIIQII", 1, trace.sequence, 1, 1, 0, 0, trace.now, labels, 0)
        trace.block("EventBlock", pack("HHQQI", 20, 0, trace.now, trace.now, len(record)) + record)
    listed = box.ntrace("events", trace.end().save(box / "t.nettrace")).out.splitlines()
    assert [json.loads(line)["event"] for line in listed] == ["Pay", "Pay/Start", "Pay/Stop", "Pay"]
