"""The flight recorder, with ntrace.exe and .NET for Windows."""

from harness import until
from oracle import assert_complete
from windows import target


def test_a_snapshot_across_rotations_goes_to_cmd_with_its_path_as_text(win):
    folder, copies = win / "a & b", win / "copies"
    copies.mkdir()
    command = 'if "%NTRACE_FILE_KIND%"=="snapshot" copy "%NTRACE_FILE%" copies'
    flags = "--snapshot-on", "exception", "--rotate-time", "500ms", "--after-each", command
    app = win.start(*target("mishaps"))
    where = "-p", app.ready(), "-o", "a & b/", "--summary", "summary.json"
    front = win.start_ntrace("collect", *flags, *where)
    until(lambda: list(folder.glob("*.0003.nettrace")), "rotations")
    (win / "io").touch()
    front.expect("saved .* because of System.IO.IOException")
    (win / "end").touch()
    front.finish()

    [copy] = copies.iterdir()
    assert copy.read_bytes() == (folder / copy.name).read_bytes()
    verdict, first = assert_complete(copy), assert_complete(min(folder.glob("*.000?.nettrace")))
    assert verdict["samples"] > first["samples"] and verdict["time_inversions"] == 0
    assert win.summary()["warnings"] == []


def test_memory_stops_the_recording(win):
    app = win.start(*target("work", "end"))
    win.start_front("--stop-on", "memory=1MB", "-p", app.ready()).finish()
    assert win.summary()["stop_reason"] == "memory"


def test_a_snapshot_reaches_back_within_a_bound_on_disk(win):
    app = win.start(*target("mishaps"))
    flags = "--snapshot-on=exception", "--snapshot-cooldown=1s"
    flags += "--rotate-time=300ms", "--keep-size=1MB", "--session=s", "-o", "t/"
    front = win.start_ntrace("collect", *flags, "-p", app.ready())
    until(lambda: list(win.dir.glob("t/*.0003.nettrace")), "rotations")
    until(lambda: not list(win.dir.glob("t/*.0001.nettrace")), "the first file to be deleted")
    win.ntrace("snapshot", "--last", "1s", "-o", "last.nettrace")
    assert assert_complete(win / "last.nettrace")["samples"]
    (win / "end").touch()
    front.finish()


def test_follow_goes_on_with_the_next_process(win):
    name, [_, *command] = win.target_of_its_own_name("work")
    flags = "--follow", "-o", "t/", "--summary", "summary.json"
    front = win.start_ntrace("collect", "-n", name, *flags)
    for life in 1, 2:
        app = win.start(target()[0], *command, f"end{life}")
        front.expect(rf"tracing .* \(pid {app.ready()}\)")
        (win / f"end{life}").touch()
        app.finish()
    win.ntrace("stop")
    front.finish()
    assert [trace["status"] for trace in win.summary()["traces"]] == ["complete"] * 2


def test_an_exception_gives_a_dump(win):
    front = win.start_front("--dump-on=exception", "--stop-timeout=100s", "--", *target("mishaps"))
    front.ready()
    (win / "io").touch()
    front.expect("dumping because")
    win.ntrace("stop")  # which waits for the dump
    (win / "end").touch()
    front.finish()
    [dump] = win.dir.glob("*.dmp")
    assert dump.read_bytes()[:4] == b"MDMP"
