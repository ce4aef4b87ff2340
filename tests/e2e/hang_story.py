"""Made-up traces of hangs and crashes, for the cases that a real program cannot be made to repeat.

Times are milliseconds. A stack is "Tests.Pays:7 Cart.Pay:11 Thread.Sleep", outermost first, with
lines. A method whose type ends in "Tests" is a test, "Cart.Pay*" is the state machine of an async
method, and "Cart.Pay^" a lambda in it.
"""

import re

from cpu_story import CpuStory
from job_story import DOTNET, EXITED, HERE, tell
from story import MAIN

from nettrace import RUNDOWN, RUNTIME, pack, utf16

TASKS = "System.Threading.Tasks.TplEventSource"
FRAMEWORK = "Thread|Task|Monitor|ManualResetEventSlim|ThreadPoolWorkQueue|Process"
ON_A_TASK = "Task.Wait ManualResetEventSlim.Wait"
XUNIT = {"start": 1, "stop": 2, "case start": 11, "case stop": 12}
INTERVAL = 500


class HangStory(CpuStory):
    def __init__(self):
        super().__init__(thread_ms=INTERVAL)
        self.bodies, self.lines, self.stays = {}, set(), []
        self.awaits("Task.Run*", 999, 0).resumes(999)

    def frames(self, stack):
        calls = [call.partition(":") for call in stack.split()]
        for name, _, line in calls:
            self.bodies.setdefault(name, 0x10000 + 0x1000 * len(self.bodies))
            self.lines |= {(name, int(line))} if line else set()
        return [self.bodies[name] + 16 * int(line or 0) + 8 for name, _, line in reversed(calls)]

    def stays_in(self, thread, stack, first, last, running=False):
        """The thread is there in each round of samples from `first` to `last`."""
        self.stays += [(time, thread, stack, running) for time in range(first, last + 1, INTERVAL)]
        return self

    def xunit(self, what, name):
        return self.event("xUnit.TestEventSource", XUNIT[what], utf16(name))

    def awaits(self, stack, task, waiter):
        return self.event(TASKS, 10, pack("5I", 0, 0, task, 2, waiter), stack=self.frames(stack))

    def resumes(self, task):
        return self.event(TASKS, 11, pack("3I", 0, 0, task))

    def wants_lock(self, stack, lock, owner):
        payload = pack("BHQQQ", 0, 0, lock, lock, owner)
        return self.event(RUNTIME, 81, payload, version=2, stack=self.frames(stack))

    def gets_lock(self):
        return self.event(RUNTIME, 91, pack("BHd", 0, 0, 1e6))

    def process(self, pid, parent, command, ending=EXITED, code=0, flags=0, end=5000, idle=0):
        flags |= HERE | DOTNET if pid == MAIN else 0
        return tell(self, pid, parent, command, 0, end, ending, code, flags=flags, idle=idle)

    def crashes(self, signal, exception, *calls):
        """Each call is (method, line, repeats), innermost first."""
        self.own(13, utf16(signal, exception, ""))
        for method, line, repeats in calls:
            numbers = pack("3I", 3 if "Tests" in method else 1, line, repeats)
            self.own(14, numbers + utf16("App.dll", method, "/src/App.cs"))
        return self

    def name_body(self, body, start):
        kind, name, form = re.fullmatch(r"(.*)\.(.*?)([*^]?)", body).groups()
        if re.fullmatch(FRAMEWORK, kind):
            return self.entry(name, start, f"System.Threading.{kind}")
        made = {"*": (f"{kind}+<{name}>d__0", "MoveNext"), "^": (f"{kind}+<>c", f"<{name}>b__0")}
        code = pack("QQQIII", start, 0x7000, start, 0x400, 0x06000001, 8)
        self.event(RUNDOWN, 144, code + utf16(*made.get(form, (kind, name)), "void  ()", ""))
        for line in sorted(line for owner, line in self.lines if owner == body):
            numbers = pack("QQ4I", start, start + 16 * line, 16, line, line, 0)
            self.own(10, numbers + utf16(f"/src/{kind}.cs", ""))
        if kind.endswith("Tests") and form != "^":
            self.own(11, pack("QQQI", start, start, 0, form == "*") + utf16(kind, name))
        return self

    def finish(self, path, end=5000, hang=None, exits=False):
        """`hang` is the time of the condition, if it fired at the `end`."""
        for time, thread, stack, running in sorted(self.stays):
            self.at(time, thread, sorted=False).seen(stack, running)
        if hang:
            self.at(end).mark(f"hang={hang}")
        self.at(end, MAIN if exits else 99).event(RUNDOWN, 148, pack("H", 0))
        for body, start in self.bodies.items():
            self.name_body(body, start)
        return self.module().event(RUNDOWN, 146, pack("H", 0)).end().save(path)


def ring(story, since=1000):
    """Two threads of BankTests.Swaps deadlock. A third test wants one of their locks."""
    for thread, outer, lock, owner in [
        (11, "BankTests.Swaps:5", 1, 12),
        (12, "BankTests.Swaps^:4", 2, 11),
        (13, "BankTests.Reads:9", 1, 12),
    ]:
        stack = f"{outer} Bank.Move:11 Monitor.Enter"
        story.at(since - 10, thread).wants_lock(stack, lock, owner)
        story.stays_in(thread, stack, since, 5000)
    return story


def unanswered(story):
    """ShipTests.Sends awaits Ship.Send, which awaits a task that never ends."""
    story.at(1000).awaits("ShipTests.Sends*:3 Ship.Send*:8", task=1, waiter=2)
    return story.awaits("ShipTests.Sends*:3", task=2, waiter=3)


def recursion(story):
    calls = ("Shop.Box.Count(Int32)", 7, 9000), ("Shop.BoxTests.Counts()", 3, 0)
    return story.at(900).crashes("SIGABRT", "System.StackOverflowException", *calls)
