"""The seal, through `ntrace repair`."""

import gzip
import os
import random
import resource

import pytest
from harness import DOTNET, SHUT, TARGET, target, until
from oracle import assert_complete, assert_named, assert_recovered, events_of, judge
from self_traced import NAMES, SAMPLES, recording, saved, verified

from nettrace import RUNTIME, Trace, before_rundown, blocks_of, without_rundown


def cut_trace(version=4, **options):
    return Trace(version, **options).sample(0x1010, 0x5020).sample(0x1010)


def names(**options):
    return Trace(**options).module((RUNTIME, 152)).load("Main", 0x1000).entry("Sleep", 0x5000)


def killed(box, name="a.nettrace", version=4):
    """A trace and its names, as the death of the recorder leaves them."""
    names().save(box / f"{name}.names")
    return cut_trace(version).save(box / name)


def listing(box):
    return sorted(path.name for path in box.dir.iterdir())


def size_limit(size):
    return dict(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))


@pytest.mark.both_builds
def test_a_real_trace_cut_anywhere_repairs_and_keeps_all_that_it_can(box):
    data = recording("spin", "500", providers=f"{SAMPLES},{NAMES}")
    blocks = list(blocks_of(data))
    seeded = random.Random(4)
    edges = [end + seeded.randint(-3, 30) for _, _, end in seeded.choices(blocks[:-1], k=25)]
    cuts = sorted({1, 101, 102, len(data) - 1, *edges, *seeded.sample(range(1, len(data)), 35)})
    paths = [saved(box, data[:cut], f"{cut}.nettrace") for cut in cuts]
    before = verified(box, *paths, code=2)
    box.ntrace("repair", ".")

    kept = []
    for cut, path, was, now in zip(cuts, paths, before, verified(box, *paths), strict=True):
        assert (was["status"], now["status"]) == ("truncated", "recovered"), cut
        whole = max((end for _, _, end in blocks if end <= cut), default=0)
        assert path.read_bytes()[:whole] == data[:whole], cut
        theirs = judge(path)
        assert theirs["opens"] and theirs["sealed"], (cut, theirs["error"])
        assert (theirs["events"], theirs["events_lost"]) == (now["events"], 0), cut
        assert theirs["samples"] == was["samples"] and now["events"] > was["events"], cut
        assert theirs["dc_end_complete"] == (was["rundown"] == "full"), cut
        assert theirs["named_frames"] == pytest.approx(was["named_frames"], abs=0.01), cut
        kept.append(was["events"])
    assert kept == sorted(kept)


def test_the_whole_events_of_a_cut_block_are_kept(box):
    data = recording("spin", "500")
    events = [(start, end) for kind, start, end in blocks_of(data) if kind == "EventBlock"]
    start, end = max(events, key=lambda block: block[1] - block[0])
    paths = [saved(box, data[:cut], f"{cut}.nettrace") for cut in (start, end - 2, end - 1, end)]
    box.ntrace("repair", *paths)
    none, all_but_one, unclosed, whole = (judge(path)["events"] for path in paths)
    assert none < all_but_one and all_but_one + 1 == unclosed == whole


@pytest.mark.parametrize("attached", [False, True])
@pytest.mark.parametrize("runtime", [SHUT, "8", "10"])
def test_sealed_names_agree_with_the_real_rundown_of_the_same_run(box, runtime, attached):
    command = target("work", box / "stop", runtime=runtime)
    real, cut = box / "real.nettrace", box / "cut.nettrace"
    chosen = ["-p", box.start(*command).ready()] if attached else ["--", *command]
    collect = box.start_ntrace("collect", "-o", real, *chosen)
    for suffix in [".names", ".checkpoint"][: 1 + attached] if runtime == SHUT else []:
        sidecar = box / (real.name + suffix)
        until(lambda path=sidecar: path.exists() and path.stat().st_size, suffix)
        os.link(sidecar, f"{cut}{suffix}")  # since a clean finish removes them
    until(lambda: verified(box, real, code=None).get("samples", 0) > 1000, "samples")
    (box / "stop").touch()
    collect.finish()

    saved(box, without_rundown(real.read_bytes()), cut.name)
    box.ntrace("repair", cut)
    sealed, truth = assert_recovered(cut), assert_complete(real)
    assert not sealed["dc_end_complete"]
    assert "Program.Burn(int32)" in truth["methods"]
    # A frame with a wrong name would be missing here. A seal names a few that a rundown omits.
    for name, counts in truth["methods"].items():
        assert all(sealed["methods"][name][key] >= count for key, count in counts.items()), name


def test_precompiled_methods_get_their_modules_from_the_assemblies(box):
    [framework] = DOTNET["8"].parent.glob("shared/Microsoft.NETCore.App/*")
    core, linq = framework / "System.Private.CoreLib.dll", framework / "System.Linq.dll"
    broken = saved(box, linq.read_bytes()[:2000], "Broken.dll")
    os.mkfifo(box / "Pipe.dll")
    expected = {
        "System.Linq.Enumerable": "System.Linq",
        "System.Collections.Generic.List`1+Enumerator[System.Int32]": "System.Private.CoreLib",
        "Program": "Target",
        "System.SR": "?",  # two of them define it
        "Nowhere": "?",
    }
    trace = Trace()
    for number, path in enumerate([linq, core, TARGET, broken, box / "Pipe.dll", box / "Gone.dll"]):
        trace.module((RUNTIME, 152), path, number + 1)
    for number, kind in enumerate(expected, 1):
        trace.entry("Run", number << 20, kind).sample(number << 20)
    box.ntrace("repair", trace.save(box / "a.nettrace"))
    methods = box.ntrace("report", "--json", "a.nettrace").json["methods"]
    assert {m["name"] for m in methods} == {f"{m}!{kind}.Run()" for kind, m in expected.items()}


@pytest.mark.parametrize("version", [4, 6])
def test_sidecars_supply_the_names_and_are_then_removed(box, version):
    path = killed(box, version=version)
    assert "saved beside it" in box.ntrace("verify", path, code=2).out
    assert "recovered" in box.ntrace("repair", path).out
    verdict = assert_recovered(path)
    assert verdict["methods"].keys() == {"App.Main()", "Lib.Sleep()"}
    assert not verdict["dc_end_complete"] and not verdict["events_lost"]
    assert events_of(path, "ntrace")[-1]["payload"]["MethodsAdded"] == 2
    assert (verified(box, path)["rundown"], listing(box)) == ("none", ["a.nettrace"])


def test_sidecars_may_be_cut_anywhere(box):
    whole = names().data
    for cut in range(0, len(whole), 7):
        saved(box, whole[:cut], f"{cut}.nettrace.names")
        saved(box, b"not a trace"[:cut], f"{cut}.nettrace.checkpoint")
        cut_trace().save(box / f"{cut}.nettrace")
    box.ntrace("repair", ".")
    paths = [f"{cut}.nettrace" for cut in range(0, len(whole), 7)]
    shares = [found["named_frames"] for found in verified(box, *paths)]
    assert shares == sorted(shares) and shares[0] == 0 and shares[-1] >= 2 / 3 - 1e-9


def test_the_checkpoint_gives_names_and_the_command_line_but_not_its_ending(box):
    checkpoint = Trace().event(
        "Microsoft-DotNETCore-EventPipe", 1, "dotnet app.dll\0Linux\0x64\0".encode("utf-16-le")
    )
    checkpoint.rundown(Main=0x1000, Other=0x5000).end().save(box / "a.nettrace.checkpoint")
    path = cut_trace().save(box / "a.nettrace")
    box.ntrace("repair", path)
    assert not assert_recovered(path)["dc_end_complete"]
    [process] = events_of(path, "Microsoft-DotNETCore-EventPipe")
    assert process["payload"]["CommandLine"] == "dotnet app.dll"


@pytest.mark.parametrize("other", [dict(pid=1), dict(year=2024)])
def test_sidecars_of_another_process_are_ignored_and_kept(box, other):
    names(**other).save(box / "a.nettrace.names")
    path = cut_trace().save(box / "a.nettrace")
    box.ntrace("repair", path)
    assert verified(box, path)["named_frames"] == 0
    assert listing(box) == ["a.nettrace", "a.nettrace.names"]


def test_a_sealed_trace_names_a_reused_address_by_time(box):
    sidecar = Trace().module((RUNTIME, 152)).load("First", 0x1000)
    trace = Trace()
    trace.now = sidecar.now
    sidecar.now = trace.sample(0x1010).sample(0x1010).now
    trace.now = sidecar.unload("First", 0x1000).load("Second", 0x1000).now
    sidecar.save(box / "a.nettrace.names")
    path = trace.sample(0x1020).save(box / "a.nettrace")
    box.ntrace("repair", path)
    assert_recovered(path)
    methods = box.ntrace("report", "--json", path).json["methods"]
    assert {m["name"]: m["self"] for m in methods} == {"App!App.First()": 2, "App!App.Second()": 1}


@pytest.mark.parametrize("rundown", [False, True])
def test_an_end_tag_without_a_whole_rundown_makes_way_for_names(box, rundown):
    trace = cut_trace().rundown(lost=2, Other=0x9000) if rundown else cut_trace()
    path = trace.end().save(killed(box))
    box.ntrace("repair", path)
    assert assert_recovered(path)["events_lost"] == 2 * rundown


@pytest.mark.parametrize("length", [0, 40])
def test_a_file_cut_within_its_header_takes_that_of_its_sidecar(box, length):
    path = killed(box)
    os.truncate(path, length)
    box.ntrace("repair", path)
    verdict = assert_named(path)
    assert verdict["sealed"] and verdict["pid"] == 4242


def test_good_files_are_left_alone_and_a_second_repair_changes_nothing(box):
    (box / "deep/er").mkdir(parents=True)
    (box / "deep/loop").symlink_to(box.dir)
    paths = [
        saved(box, recording("spin", "500"), "complete.nettrace"),
        cut_trace().end().save(box / "no rundown.NETTRACE"),
        saved(box, b"notes", "notes.txt"),
        killed(box, "deep/er/cut.nettrace"),
    ]

    def state():
        return [(path.read_bytes(), path.stat().st_mtime_ns) for path in paths]

    before = state()
    assert box.ntrace("repair", ".").out.count("left as it is") == 2
    after = state()
    assert after[:3] == before[:3] and assert_recovered(paths[3])
    assert box.ntrace("repair", ".").out.count("left as it is") == 3
    assert state() == after


def test_a_copy_leaves_the_original_and_its_sidecars(box):
    path = killed(box)
    original = path.read_bytes()
    box.ntrace("repair", path, "-o", "new/b.nettrace")
    assert_recovered(box / "new/b.nettrace")
    assert path.read_bytes() == original
    assert listing(box) == ["a.nettrace", "a.nettrace.names", "new"]

    good = recording("spin", "500")
    box.ntrace("repair", saved(box, good, "good.nettrace"), "-o", "new/b.nettrace")
    assert (box / "new/b.nettrace").read_bytes() == good

    box.ntrace("repair", path, "-o", "./a.nettrace")
    assert_recovered(path)
    for wrong in [path, path, "-o", "x"], [".", "-o", "x"], [path, "-o", "new"], [path, "-o", "-"]:
        box.ntrace("repair", *wrong, code=3)


def test_a_gzipped_trace_is_repaired_into_a_copy(box):
    path = saved(box, gzip.compress(cut_trace().data), "a.nettrace.gz")
    assert "-o" in box.ntrace("repair", path, code=3).err
    box.ntrace("repair", path, "-o", "b.nettrace")
    assert judge(box / "b.nettrace")["samples"] == 2


def test_a_file_that_is_still_being_written_is_refused(box):
    path = killed(box)
    with open(path, "ab"):
        assert "still being written" in box.ntrace("repair", path, code=2).err
        assert "still being written" in box.ntrace("verify", path, code=2).out
    assert path.read_bytes() == cut_trace().data


def test_an_interrupted_repair_can_be_repeated(box):
    """Each step leaves a prefix of the final file, so every prefix must repair."""
    path = killed(box)
    box.ntrace("repair", path, "-o", "final")
    final = (box / "final").read_bytes()
    cuts = range(path.stat().st_size, len(final), 11)
    paths = [saved(box, final[:cut], killed(box, f"{cut}.nettrace").name) for cut in cuts]
    box.ntrace("repair", *paths)
    for path in paths:
        verdict = assert_recovered(path)
        assert (verdict["samples"], verdict["events_lost"]) == (2, 0)


@pytest.mark.parametrize("ended", [False, True])
@pytest.mark.parametrize("room", [0, 2, 100, 600])
def test_a_full_disk_leaves_a_file_that_opens_and_can_be_finished_later(box, room, ended):
    path = (cut_trace().end() if ended else cut_trace()).save(killed(box))
    limit = size_limit(path.stat().st_size + room)
    assert "file too large" in box.ntrace("repair", path, code=2, **limit).err
    assert judge(path)["opens"] == (ended or room > 0)
    status = "recovered" if room == 600 else "complete" if ended and not room else "truncated"
    assert verified(box, path, code=None)["status"] == status
    box.ntrace("repair", path, "-o", "copy", code=2, **size_limit(300))
    assert listing(box) == ["a.nettrace", "a.nettrace.names"]

    box.ntrace("repair", path)
    assert assert_recovered(path)["samples"] == 2


@pytest.mark.parametrize("harm", ["framing", "zeros at the end"])
def test_damage_costs_only_the_blocks_that_it_touches(box, harm):
    data = bytearray(recording("spin", "500"))
    whole = judge(saved(box, data))
    samples = whole["samples"]
    if harm == "framing":
        _, start, end = [block for block in blocks_of(data) if block[0] == "EventBlock"][1]
        before, after = (verified(box, saved(box, data[:cut]), code=2) for cut in (start, end))
        samples -= after["samples"] - before["samples"]
        data[start : start + 8] = b"overrun!"
    else:
        samples = verified(box, saved(box, before_rundown(data)), code=2)["samples"]
        data = before_rundown(data) + bytes(8192)
    path = saved(box, data)
    path.chmod(0o640)
    assert "damaged" in box.ntrace("verify", path, code=2).out
    assert "dropped" in box.ntrace("repair", path).out
    verdict = judge(path)
    assert verdict["opens"] and verdict["sealed"] and verdict["samples"] == samples > 0
    if harm == "framing":
        assert verdict["dc_end_complete"]
        kept = verdict["events"] - verdict["providers"]["ntrace"]  # the seal and its source lines
        assert kept + verified(box, path)["events_lost"] == whole["events"]
    assert (path.stat().st_mode & 0o777, listing(box)) == (0o640, ["a.nettrace"])
