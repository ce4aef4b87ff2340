"""Makes the traces that no runtime at hand writes, from the format's specification alone."""

import re
import struct

RUNTIME = "Microsoft-Windows-DotNETRuntime"
RUNDOWN = "Microsoft-Windows-DotNETRuntimeRundown"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"
STRUCT, I32, STRING, ARRAY = 1, 9, 18, 19
KINDS = {"EventBlock": 2, "MetadataBlock": 3, "SPBlock": 4, "StackBlock": 5}
START = 5_000_000_000
MILLISECOND = 1_000_000


def pack(layout, *values):
    return struct.pack("<" + layout, *values)


def var(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + var(number >> 7)


def utf16(*texts):
    return b"".join((text + "\0").encode("utf-16-le") for text in texts)


def vstr(text):
    return var(len(text.encode())) + text.encode()


def sized(row):
    return pack("H", len(row)) + row


def opening(name, version):
    return b"\5\5\1" + pack("III", version, version, len(name)) + name.encode() + b"\6"


def blocks_of(data):
    """(name, start, end) of each whole block of a version 4 trace."""
    at = 102
    while match := re.match(b"\5\5\1.{12}([A-Za-z]+)\6(.{4})", data[at : at + 40], re.DOTALL):
        end = (at + match.end() + 3) // 4 * 4 + struct.unpack("<I", match[2])[0] + 1
        if end > len(data):
            return
        yield match[1].decode(), at, end
        at = end


class Trace:
    """Each event is a block of its own, a millisecond after the last. A field is (name, type),
    and a type is a code, (ARRAY, type) or (STRUCT, fields)."""

    def __init__(self, version=4, pointer_size=8, pid=4242, compressed=True, year=2025):
        self.version, self.pointer_size, self.pid = version, pointer_size, pid
        self.compressed = compressed
        self.now, self.sequence, self.stacks, self.types = START, 0, 0, {}
        clock = pack("8HQQI", year, 3, 6, 1, 12, 0, 0, 0, START, 10**9, pointer_size)
        if version < 6:
            self.data = bytearray(b"Nettrace") + pack("I", 20) + b"!FastSerialization.1"
            self.data += opening("Trace", 4) + clock + pack("III", pid, 2, MILLISECOND) + b"\6"
        else:
            self.data = bytearray(b"Nettrace") + pack("III", 0, 6, 1)
            self.block(1, clock + pack("I", 1) + vstr("ProcessId") + vstr(str(pid)))
            self.block(6, sized(var(1) + b"\1" + vstr("main") + b"\2" + var(pid) + b"\3" + var(77)))
            self.block(99, b"of a later version")

    def block(self, kind, content):
        if self.version >= 6:
            self.data += pack("I", KINDS.get(kind, kind) << 24 | len(content)) + content
        else:
            self.data += opening(kind, 2) + pack("I", len(content))
            self.data += bytes(-len(self.data) % 4) + content + b"\6"

    def record(self, kind, type_id, stack, payload, sequence):
        thread = 1 if self.version >= 6 else 77
        # TraceEvent expects no padding after a plain record, though the specification has it.
        compressed = self.compressed or (self.version < 6 and len(payload) % 4 > 0)
        if compressed:
            numbers = type_id, (sequence - 1) % 2**32, thread, 0, thread, stack, self.now
            record = b"\xcf" + b"".join(map(var, numbers)) + var(len(payload)) + payload
        else:
            record = pack("IIQQIIQ", type_id, sequence, thread, thread, 0, stack, self.now)
            record += bytes(4 if self.version >= 6 else 32) + pack("I", len(payload)) + payload
            record = pack("I", len(record)) + record
        self.block(kind, pack("HHQQ", 20, compressed, self.now, self.now) + record)

    def describe(self, kind):
        code, *parts = kind if isinstance(kind, tuple) else (kind,)
        head = pack("B" if self.version >= 6 else "I", code)
        if code == STRUCT:
            return head + self.describe_fields(parts[0])
        return head + b"".join(map(self.describe, parts[:1])) + b"".join(parts[1:])

    def describe_fields(self, fields):
        if self.version >= 6:
            rows = [sized(vstr(name) + self.describe(kind)) for name, kind in fields]
            return pack("H", len(rows)) + b"".join(rows)
        rows = [utf16(name) + self.describe(kind) for name, kind in fields]
        return pack("I", len(rows)) + b"".join(pack("I", len(row) + 4) + row for row in rows)

    def define(self, provider, event_id, name, fields, version):
        type_id = self.types[provider, event_id] = len(self.types) + 1
        described = self.describe_fields(fields)
        if self.version >= 6:
            row = var(type_id) + vstr(provider) + var(event_id) + vstr(name) + described
            self.block("MetadataBlock", pack("H", 0) + sized(row + sized(bytes([9, version]))))
        else:
            row = pack("I", type_id) + utf16(provider) + pack("I", event_id) + utf16(name)
            row += pack("QIII", 0, version, 4, 0)
            row += pack("IB", len(described), 2) + described if fields else b""
            self.record("MetadataBlock", 0, 0, row, 0)

    def event(self, provider, event_id, payload, name="", fields=(), version=1, stack=(), lost=0):
        if (provider, event_id) not in self.types:
            self.define(provider, event_id, name, fields, version)
        if stack:
            self.stacks += 1
            frames = pack(f"{len(stack)}{'Q' if self.pointer_size == 8 else 'I'}", *stack)
            self.block("StackBlock", pack("III", self.stacks, 1, len(frames)) + frames)
        self.now += MILLISECOND
        self.sequence += 1 + lost
        stack_id = self.stacks if stack else 0
        self.record("EventBlock", self.types[provider, event_id], stack_id, payload, self.sequence)
        return self

    def sample(self, *stack, lost=0):
        return self.event(SAMPLER, 0, pack("I", 2), version=0, stack=stack, lost=lost)

    def method(self, name, start, size=0x100, event=(RUNDOWN, 144), lost=0):
        method_id = int.from_bytes(name.encode()[-8:], "little")
        payload = pack("QQQIII", method_id, 0x7000, start, size, 0x06000001, 8)
        return self.event(*event, payload + utf16("App", name, "void  ()", ""), lost=lost)

    def load(self, name, start, size=0x100):
        return self.method(name, start, size, (RUNTIME, 143))

    def unload(self, name, start, size=0x100):
        return self.method(name, start, size, (RUNTIME, 144))

    def entry(self, name, start, kind="Lib"):
        payload = pack("Q", start + 1) + utf16(kind, name, "void  ()") + pack("QH", start, 0)
        return self.event(RUNTIME, 159, payload, version=0)

    def module(self, event=(RUNDOWN, 154), path="/app/App.dll", module_id=0x7000):
        payload = pack("QQII", module_id, 1, 0, 0) + utf16(str(path), "", "")
        return self.event(*event, payload + (bytes(20) + utf16("")) * 2, version=2)

    def rundown(self, lost=0, **methods):
        self.event(RUNDOWN, 148, pack("H", 0))
        for name, start in methods.items():
            self.method(name, start, lost=lost)
        return self.module().event(RUNDOWN, 146, pack("H", 0))

    def sequence_point(self):
        self.block("SPBlock", pack("Q", self.now) + bytes(8 if self.version >= 6 else 4))
        self.stacks = 0
        return self

    def end(self):
        self.sequence_point()
        self.data += bytes(4) if self.version >= 6 else b"\1"
        return self

    def save(self, path):
        path.write_bytes(self.data)
        return path


def before_rundown(data):
    """A real trace as a kill would have left it."""
    blocks = list(blocks_of(data))
    defined = data.index(utf16(RUNDOWN))
    return data[: next(start for _, start, end in blocks if end > defined)]


def without_rundown(data):
    """A real trace without its end tag, and its rundown disguised as another provider's events.
    The names that ntrace read, which have other ids, stay."""
    for id in 144, 146, 148, 150, 152, 154, 156, 158:
        number = struct.pack("<I", id)
        data = data.replace(utf16(RUNDOWN) + number, utf16(RUNDOWN[:-1] + "_") + number)
    return data[:-1]
