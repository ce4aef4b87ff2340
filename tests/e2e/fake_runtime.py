"""A scripted runtime, for the faults that a real one will not produce on demand."""

import contextlib
import socket
import struct
import threading

from nettrace import Trace, pack, utf16

MAGIC = b"DOTNET_IPC_V1\0"
UNKNOWN_COMMAND = 0x80131385


class Payload:
    def __init__(self, data):
        self.data = data

    def take(self, layout):
        size = struct.calcsize("<" + layout)
        values, self.data = struct.unpack("<" + layout, self.data[:size]), self.data[size:]
        return values[0] if len(values) == 1 else values

    def text(self):
        return self.take(f"{2 * self.take('I')}s").decode("utf-16-le").rstrip("\0")


class Session:
    """A request to collect, decoded, and the stream that answers it."""

    def __init__(self, version, payload, stream):
        self.version, self.stream, self.trace, self.sent = version, stream, Trace(), 0
        assert version < 5 or payload.take("I") == 0
        self.buffer_mb, self.format = payload.take("II")
        self.rundown = 0x80020139
        if version >= 2:
            self.rundown = payload.take("Q") if version >= 4 else self.rundown * payload.take("B")
        self.stacks = version < 3 or payload.take("B")
        self.providers = []
        for _ in range(payload.take("I")):
            keywords, level = payload.take("QI")
            self.providers.append((payload.text(), keywords, level, payload.text()))
            if version >= 5:
                payload.take(f"{4 * payload.take('BI')[1]}s")
        self.blocks = version >= 6 and payload.take("I")
        assert payload.data == b""
        self.is_users = bool(self.stacks) and self.providers[0][1:3] != (0x2000020018, 5)
        self.is_users &= self.providers[0][0] != "ntrace-checkpoint"

    def unsent(self):
        data, self.sent = self.trace.data[self.sent :], len(self.trace.data)
        return data


class FakeRuntime:
    """Listens on `path`, and serves one command at a time. A subclass overrides a step."""

    newest = 5

    def __init__(self, path):
        self.sessions, self.commands = [], []
        self.address = f"{path},connect"
        self.server = socket.socket(socket.AF_UNIX)
        self.server.bind(str(path))
        self.server.listen()
        self.held = []
        threading.Thread(target=self.serve, daemon=True).start()

    @property
    def users(self):
        return [session for session in self.sessions if session.is_users]

    def serve(self):
        while True:
            try:
                client = self.server.accept()[0]
            except OSError:  # a test has shut it down
                return
            self.held.append(client)
            with contextlib.suppress(OSError, struct.error):
                length, group, number = struct.unpack(
                    "<14xHBB2x", client.recv(20, socket.MSG_WAITALL)
                )
                payload = client.recv(length - 20, socket.MSG_WAITALL) if length > 20 else b""
                self.commands.append((group, number))
                self.command(client, group, number, Payload(payload))

    def send(self, connection, data):
        connection.sendall(data)

    def reply(self, client, payload, failed=False):
        self.send(client, MAGIC + pack("HBBH", 20 + len(payload), 255, 255 * failed, 0) + payload)

    def command(self, client, group, number, payload):
        if group == 2 and 2 <= number <= self.newest + 1:
            self.sessions.append(Session(number - 1, payload, client))
            self.reply(client, pack("Q", len(self.sessions)))
            self.begin(self.sessions[-1])
        elif (group, number) == (2, 1):
            session = self.sessions[payload.take("Q") - 1]
            (self.stop_users if session.is_users else self.stop)(session, client)
        elif group == 4 and number in (0, 4, 8):
            texts = ["dotnet Fake.dll", "Linux", "x64"] + ["Fake", "10.0.0"] * (number > 0)
            body = b"".join(pack("I", len(text) + 1) + utf16(text) for text in texts)
            self.reply(client, pack("I", 1) * (number == 8) + pack("Q16x", 4242) + body + bytes(4))
        elif (group, number) == (4, 1):
            self.reply(client, pack("I", 0))
        else:
            self.reply(client, pack("I", UNKNOWN_COMMAND), failed=True)

    def begin(self, session):
        self.send(session.stream, session.unsent())
        for _ in range(3 * session.is_users):
            session.trace.sample(0x1010)
            self.send(session.stream, session.unsent())

    def stop(self, session, client):
        if session.rundown:
            session.trace.rundown(Main=0x1000)
        self.send(session.stream, session.unsent())
        session.trace.end()
        self.send(session.stream, session.unsent())
        session.stream.close()
        self.reply(client, pack("Q", self.sessions.index(session) + 1))

    def stop_users(self, session, client):
        self.stop(session, client)
