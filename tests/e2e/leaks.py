"""The leaks of tests/apps/Target/Leaks.cs, and what must be said of each on every system."""

import re

COUNT = 2000
RETAINED = 1048  # by each object

# Each way to leak, its type, and the path that holds it.
LEAKS = {
    "cached": ("Cached", r"static Cache\.Items → Dictionary<Int32, Visit> → Cached"),
    "event": ("Subscriber", r"static Prices\.Changed → Action → \S+\[\] → Action → Subscriber"),
    "timers": ("Ticker", r"a timer → .* → Ways \(closure\)\.ticker → Ticker"),
    "awaits": ("Waiter", r"static Ways\.Never → .* → await in Ways\.Serve → Waiter"),
    "locals": ("Local", r"a local of Ways\.Hoard → List<Visit> → Local"),
    "threadstatic": ("PerThread", r"a thread-static field → List<Visit> → PerThread"),
    "finalizers": ("Finalizable", r"the finalizer queue → Finalizable"),
    "twice": ("Shared", r"static Ways\.ByAge → List<Visit> → Shared"),
    "dependents": ("Attached", r"static Ways\.Keys → .* → Object → Attached"),
    "fields": (
        "Tenants",
        r"static Ways\.Tenants → Tenant\[\] → Tenant\.Visits → List<Visit> → Tenants",
    ),
    "handles": ("Rooted", r"a GC handle → Rooted"),
}
ALL = "keep", ",".join([*LEAKS, "weakly"]), str(COUNT)


def assert_all_are_named(heap):
    holdings = {holding["type"]: holding for holding in heap["holdings"]}
    assert holdings.keys() == {f"Leaks.{name}" for name, _ in LEAKS.values()}
    for way, (name, path) in LEAKS.items():
        holding = holdings[f"Leaks.{name}"]
        count = COUNT - (way == "finalizers")  # the finalizer's thread has one
        assert re.fullmatch(path, holding["held_by"])
        assert (holding["count"], holding["retained_bytes"]) == (count, count * RETAINED)
        assert f"{count:,} {name} (and their Byte[])" in holding["text"]
        if way == "twice":
            assert holding["also_held_by"].startswith("static Ways.ByName → HashSet<Visit>")
        else:
            assert holding["also_held_by"] is None
    assert "Leaks.Weak" not in [row["name"] for row in heap["types"]]
    assert heap["pause_s"] > 0 and not heap["partial"] and not heap["mostly_elsewhere"]
