"""Made-up traces with ntrace's own events about CPU time. Times are milliseconds."""

from story import MAIN, Story

from nettrace import MILLISECOND, pack, utf16

COMPILER = 9  # a thread without managed frames


def ns(milliseconds):
    return round(milliseconds * MILLISECOND)


class CpuStory(Story):
    """In a stack, "libc!memcpy" is a native function and "kernel!read" is the kernel's."""

    def __init__(self, thread_ms=1, cpu_ms=0, kernel_frames=False, advice=""):
        super().__init__()
        self.native, self.foreign = {}, []
        payload = pack("QQI", ns(thread_ms), ns(cpu_ms), kernel_frames) + utf16(advice)
        self.at(0).own(8, payload)

    def own(self, event_id, payload, stack=()):
        return self.event("ntrace", event_id, payload, stack=stack)

    def address(self, name):
        if name == "?":
            return 0x7000_0000
        if "!" not in name:
            return self.frames([name])[0]
        if name not in self.native:
            self.native[name] = start = 0x4000_0000 + 0x1000 * len(self.native)
            module, function = name.split("!")
            self.own(5, pack("QII", start, 0x100, module == "kernel") + utf16(function, module))
            self.now -= MILLISECOND
        return self.native[name] + 8

    def on_cpu(self, stack, milliseconds=1, cut=False):
        addresses = [self.address(name) for name in reversed(stack.split())]
        return self.own(4, pack("QI", ns(milliseconds), cut), addresses)

    def used(self, user, kernel=0, queued=0):
        return self.own(6, pack("QQQ", ns(user), ns(kernel), ns(queued)))

    def named(self, name):
        return self.own(7, utf16(name))

    def lost(self, count, milliseconds):
        return self.own(9, pack("QQ", count, ns(milliseconds)))

    def framework(self, kind, name):
        """Makes `name`, in a stack, a method of that type of the framework."""
        self.addresses[name] = start = 0x2000_0000 + 0x1000 * len(self.addresses)
        self.foreign.append(name)
        return self.entry(name, start, kind)

    def finish(self, path):
        for name in self.foreign:
            del self.addresses[name]
        return super().finish(path)


def sampled_by_kernel(path, kernel_frames=False):
    """In 400 ms, Main takes 200 ms in Solve and 100 in memcpy, and the compiler's thread 60. The
    main thread's clock has 40 more in the kernel. Thread 7 waits all the while."""
    story = CpuStory(cpu_ms=2, kernel_frames=kernel_frames)
    story.at(0).named("dotnet").at(0, COMPILER).named(".NET Tiered Com")
    for time in range(1, 401):
        story.at(time).seen("Main Solve").at(time, 7).seen("Worker Idle", running=False)
        if time % 2 == 0 and time <= 300:
            inner = "Solve" if time <= 200 else "Save libc!memcpy"
            story.at(time).on_cpu(f"libc!start Main {inner}", 2)
        elif time % 2 == 0 and time <= 340 and kernel_frames:
            story.at(time).on_cpu("libc!start Main Save libc!write kernel!vfs_write", 2)
        if time % 10 == 0 and time <= 300:
            story.at(time, COMPILER).on_cpu("libc!clone libclrjit!compile", 2)
    story.at(300).used(300).at(340).used(0, 40).at(300, COMPILER).used(60)
    return story.at(400, MAIN).finish(path)
