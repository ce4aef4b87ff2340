"""Made-up traces of a job, with the recorder's events about its processes."""

import calendar

from story import Story

from nettrace import MILLISECOND, pack, utf16

EPOCH_MS = 1000 * calendar.timegm((2025, 3, 1, 12, 0, 0))  # the start of every made-up trace
HERE, DOTNET, SDK, IN_HANG, OUT_OF_MEMORY = 1, 2, 4, 8, 16
RUNNING, UNKNOWN, EXITED, SIGNAL = range(4)


def tell(story, pid, parent, command, start, end, ending=EXITED, code=0, cpu=0, flags=0, idle=0):
    """Times are milliseconds."""
    times = EPOCH_MS + start, EPOCH_MS + end, cpu * MILLISECOND, idle * MILLISECOND
    numbers = pack("5I7Q", pid, parent, flags, ending, code, *times, pid << 20, pid << 20, 0)
    return story.event("ntrace", 12, numbers + utf16(command.split()[0], command))


def working(pid, stack):
    story = Story(pid)
    for time in range(1, 11):
        story.at(time).seen(stack)
    return story


HOST = "dotnet exec --runtimeconfig /src/Orders.Tests.runtimeconfig.json /src/testhost.dll"
DRIVER = "dotnet test Orders.Tests.csproj"


def killed_beside_a_busier_one(folder):
    folder.mkdir()
    for pid, cpu, ending, code, fate in (20, 900, EXITED, 0, 0), (30, 50, SIGNAL, 9, OUT_OF_MEMORY):
        story = tell(working(pid, "Main"), 10, 1, "sh ci.sh", 0, 1000, code=1)
        tell(
            story, pid, 10, f"dotnet App{pid}.dll", 0, 950, ending, code, cpu, HERE | DOTNET | fate
        )
        story.finish(folder / f"{pid}.nettrace")
    return folder


def build_and_test(folder):
    """A script runs the SDK, which runs a test host, which runs git. Then the host's id is reused.
    The SDK's trace ends first, and knows of the host only that it was running."""
    (folder / "inner").mkdir(parents=True)
    driver = working(20, "Main Build")
    tell(driver, 10, 1, "sh ci.sh", 0, 900, RUNNING)
    tell(driver, 20, 10, DRIVER, 100, 900, cpu=700, flags=HERE | DOTNET | SDK)
    tell(driver, 30, 20, HOST, 300, 500, RUNNING, cpu=100, flags=DOTNET)
    driver.finish(folder / "driver.nettrace")

    host = working(30, "Main Pay")
    tell(host, 40, 30, "git log <b>|\x1b", 400, 450, SIGNAL, 13, cpu=5)
    tell(host, 30, 20, HOST, 300, 800, cpu=400, flags=HERE | DOTNET)
    tell(host, 30, 10, "gzip out", 950, 990, code=2)
    tell(host, 10, 1, "sh ci.sh", 0, 1000)
    host.finish(folder / "inner/host.nettrace")
    return folder
