"""What only Wine allows: a console made of a terminal, and Linux beside it to compare with."""

import os
import pty
import re
import select

import pytest
from harness import until
from oracle import assert_complete
from scenes import assert_reads_as_on_linux, assert_shows_work, await_samples
from windows import EXE, WINHOST, dos, target


# Wine's own terminal sends Ctrl-C to ntrace alone, as Git Bash's `kill` does. That is key 0.
@pytest.mark.parametrize("key, reason", [(3, "signal"), (0, "signal"), (13, "newline")])
def test_a_key_stops_a_launch_and_the_console_is_as_it_was(win, key, reason):
    keyboard, terminal = pty.openpty()
    screen = bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return re.search(text, bytes(screen))

    flags = ["-o", "t.nettrace", "--summary", "summary.json"]
    command = [WINHOST, "type", key, dos(EXE), "collect", *flags, "--", *target("work")]
    front = win.start(*command, start_new_session=False, preexec_fn=lambda: os.login_tty(terminal))
    until(lambda: shows(b"ready"), "the command")
    await_samples(win / "t.nettrace")
    os.write(keyboard, b"" if key else b"\x03")
    (win / "cancel").touch()
    assert until(lambda: shows(b"unchanged|differs"), "the end")[0] == b"unchanged"
    front.finish(None)
    assert win.summary()["stop_reason"] == reason
    assert_shows_work(assert_complete(win / "t.nettrace"))
    os.close(keyboard)
    os.close(terminal)


def test_reads_as_on_linux(box, win):
    assert_reads_as_on_linux(box, lambda *args: win.ntrace(*args, cwd=box.dir))
