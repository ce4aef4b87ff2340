"""Small traces whose every sample is known, for the tests of report, convert and events."""

from nettrace import MILLISECOND, RUNTIME, SAMPLER, START, Trace, pack, utf16, var

MAIN = 4242  # the process's id


def frame(name):
    return f"App!App.{name}()"


class Story(Trace):
    """A trace of several threads. Times are milliseconds, and a stack is "Main Outer Inner"."""

    def __init__(self, pid=MAIN):
        super().__init__(pid=pid)
        self.thread, self.sorted, self.addresses = MAIN, True, {}

    def record(self, kind, type_id, stack, payload, sequence, size=None):
        """With `size`, the payload ends there, and more records follow it."""
        size = len(payload) if size is None else size
        numbers = type_id, (sequence - 1) % 2**32, 1, 0, self.thread, stack, self.now, size
        record = (b"\xcf" if self.sorted else b"\x8f") + b"".join(map(var, numbers)) + payload
        self.block(kind, pack("HHQQ", 20, 1, self.now, self.now) + record)

    def at(self, time, thread=MAIN, sorted=True):
        """Places the next event."""
        self.now, self.thread = START + round((time - 1) * MILLISECOND), thread
        self.sorted = sorted
        return self

    def frames(self, stack):
        names = stack.split() if isinstance(stack, str) else stack
        for name in names:
            self.addresses.setdefault(name, 0x10000 + 0x1000 * len(self.addresses))
        return [self.addresses[name] + 8 for name in reversed(names)]

    def seen(self, stack, running=True):
        payload = pack("I", 2 if running else 1)
        return self.event(SAMPLER, 0, payload, version=0, stack=self.frames(stack))

    def mark(self, label):
        return self.event("ntrace", 1, utf16(label), "Mark", [("Label", 18)])

    def throw(self, kind, message, stack=""):
        payload = utf16(kind, message) + pack("QIHH", 0, 0x80131500, 0x10, 0)
        return self.event(RUNTIME, 80, payload, stack=self.frames(stack))

    def suspend(self, reason):
        return self.event(RUNTIME, 9, pack("IIH", reason, 0, 0))

    def collect(self, generation):
        return self.event(RUNTIME, 1, pack("IIIIHQ", 1, generation, 0, 0, 0, 0), version=2)

    def restart(self):
        return self.event(RUNTIME, 3, pack("H", 0))

    def finish(self, path):
        return self.rundown(**self.addresses).end().save(path)


def phases(path):
    """100 ms of Load, a mark, 200 ms of Solve with a GC and an exception, a mark, 100 ms of Save.
    All the while, thread 7 waits in Idle."""
    story = Story()
    for time in range(400):
        if time in (100, 300):
            story.at(time - 0.5).mark("warm" if time == 100 else "done")
        phase = "Load" if time < 100 else "Solve Step" if time < 300 else "Save"
        story.at(time).seen(f"Main {phase}")
        story.at(time + 0.01, 7).seen("Worker Idle", running=False)
        if time == 150:
            story.at(150.1).suspend(1).at(150.2).collect(2).at(150.6).restart()
            story.at(150.7).throw("App.Oops", "it broke", "Main Solve")
    return story.finish(path)


def timed(path, **milliseconds):
    """Main calls each of these methods for that long."""
    story = Story()
    calls = [name for name, length in milliseconds.items() for _ in range(length)]
    for time, name in enumerate(calls):
        story.at(time).seen(f"Main {name}")
    return story.finish(path)
