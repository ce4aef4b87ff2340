"""Files that have changed since they were written, or are no files, and harmless advice."""

import json
import os
import re

import pytest
from harness import target
from released import unpack


def store_session(box, name, strict=False):
    """A finished session "s", with that one trace as it is now."""
    [found] = box.ntrace("verify", "--json", box / name, code=None).json
    trace = {key: found[key] for key in ("status", "pid", "bytes", "events", "events_lost")}
    entry = json.loads((box / "_s.session").read_text())
    entry["summary"]["traces"] = [{**trace, "path": str(box / name), "reason": "it was killed"}]
    box.state.mkdir(mode=0o700, exist_ok=True)
    (box.state / "_s.session").write_text(json.dumps({**entry, "strict": strict}))
    return trace


@pytest.mark.parametrize("command", ["stop", "wait"])
@pytest.mark.parametrize("was", ["truncated", "recovered"])
def test_a_trace_that_was_repaired_since_has_its_true_status(box, command, was):
    unpack(box, "569c6e4")
    if was == "recovered":  # without names, which the second repair adds
        (box / "killed.nettrace").rename(box / "alone.nettrace")
        box.ntrace("repair", "alone.nettrace")
        (box / "alone.nettrace").rename(box / "killed.nettrace")
    before = store_session(box, "killed.nettrace")
    box.ntrace("repair", "killed.nettrace")
    [found] = box.ntrace("verify", "--json", "killed.nettrace").json
    [trace] = box.ntrace(command, "s", "--json").json["traces"]
    assert before["status"] == was and before["bytes"] < found["bytes"]
    assert trace["status"] == "recovered"
    assert (trace["bytes"], trace["events"]) == (found["bytes"], found["events"])


def test_a_trace_that_was_cut_or_replaced_since_says_so(box):
    unpack(box, "569c6e4")
    flags = "--session=s", "--strict", "-o", "t.nettrace"
    box.ntrace("collect", *flags, "--", *target("spin", 50))
    whole = (box / "t.nettrace").read_bytes()
    later = bytearray(whole + b"\0")
    later[53] ^= 1  # the same process id, in another year
    for content, status in (whole[:-9], "truncated"), (later, "lost"), (whole, "complete"):
        (box / "t.nettrace").write_bytes(content)
        [trace] = box.ntrace("wait", "s", "--json", code=2 * (status != "complete")).json["traces"]
        assert trace["status"] == status


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")])
def test_what_is_no_file_is_skipped_unless_it_is_named(box, make):
    unpack(box, "569c6e4")
    (box / "d").mkdir()
    box.state.mkdir(mode=0o700)
    for name in "killed.nettrace", "killed.nettrace.checkpoint", "rotated.0001.nettrace":
        (box / name).rename(box / "d" / name)
    names = (
        "x.nettrace x.nettrace.gz rotated.0002.nettrace killed.nettrace.names new.nettrace.names"
    )
    odd = [*(box / "d" / name for name in names.split()), box.state / "_x.session"]
    for path in odd:
        make(path)
    for command in "repair", "verify", "report", "events", "convert --format=folded", "diff d":
        result = box.ntrace(*command.split(), "d")
        assert "x.nettrace" not in result.out + result.err
    assert box.ntrace("sessions", "--json").json == []
    assert all(path.exists() for path in odd[:-1])
    _, command = box.target_of_its_own_name("spin", 50)
    for name in command[1], "Target.dll":
        make((box / name).with_suffix(".pdb"))
    box.ntrace("collect", "-o", "d/new.nettrace", "--", *command)
    box.ntrace("verify", "d/new.nettrace")


@pytest.mark.parametrize(
    "typed", ["top", "show", "step", "help top", "stop --kill", "collect --sleep 5"]
)
def test_no_guess_ends_a_session_or_deletes_files(box, typed):
    refusal = box.ntrace(*typed.split(), code=3).err
    assert "unknown" in refusal and "did you mean" not in refusal


def test_a_near_miss_of_a_harmless_command_draws_a_guess(box):
    assert "did you mean stack?" in box.ntrace("stat", code=3).err


def test_convert_writes_the_name_that_its_help_gives(box):
    unpack(box, "569c6e4")
    shown = " ".join(box.ntrace("help", "convert").out.split())
    given, written = re.search(r"(\S+) becomes (\S+)", shown).groups()
    box.ntrace("convert", "aot.nettrace", "--format=speedscope", "-o", given)
    assert (box / written).exists() and not (box / given).exists()
    box.ntrace("convert", "aot.nettrace", "--format=folded", "-o", given)
    assert (box / given).exists()
