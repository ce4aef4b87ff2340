"""What `--with calls` costs tests/apps/Shop, where a request makes 3 queries and 2 HTTP calls."""

import select
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from .measure import ROOT, Settings, Verdicts, print_row, start_table
from .sampling.programs import DOTNET, Program, Tool, cpu_s, ntrace

SHOP = ROOT / "out/dotnet/bin/Shop/release/Shop.dll"
FLAGS = ["--preset=service", "--with=calls"]
REQUESTS_A_SECOND = 1000
CONNECTIONS = 16
TURN_S = 0.1
WARM_S = 11  # untraced, and then traced, until all is compiled for good
TARGET = 0.05


class Shop(NamedTuple):
    pid: int
    connections: list[socket.socket]

    def take_turn(self, seconds: float) -> int:
        """Sends requests at a steady pace, or as fast as they are answered. Returns how many."""
        idle, sent, start = list(self.connections), 0, time.perf_counter()
        while (now := time.perf_counter() - start) < seconds or len(idle) < CONNECTIONS:
            if idle and sent <= now * REQUESTS_A_SECOND and now < seconds:
                idle.pop().sendall(b"GET /basket HTTP/1.1\r\nHost: shop\r\n\r\n")
                sent += 1
                continue
            wait = sent / REQUESTS_A_SECOND - now if idle and now < seconds else 1
            for connection in select.select(self.connections, [], [], wait)[0]:
                reply = connection.recv(4096)
                assert reply
                assert reply[:4] != b"HTTP" or reply[9:12] == b"200", reply
                if reply.endswith(b"0\r\n\r\n"):
                    idle.append(connection)
        return sent


@contextmanager
def twin_shops(version: str, tool: Tool) -> Iterator[list[Shop]]:
    with ExitStack() as stack:
        database = stack.enter_context(Program([sys.executable, ROOT / "tests/e2e/shop.py"]))
        supplier = stack.enter_context(Program(["dotnet", SHOP, "supplier"]))
        variables = [
            f"SHOP_DATABASE={database.read_line().strip()}",
            f"SHOP_SUPPLIER=http://127.0.0.1:{supplier.port}",
        ]
        shops = []
        for _ in range(2):
            shop = stack.enter_context(Program(["env", *variables, DOTNET[version], SHOP, "shop"]))
            address = "127.0.0.1", int(shop.port)
            connections = (socket.create_connection(address) for _ in range(CONNECTIONS))
            shops.append(Shop(shop.pid, [stack.enter_context(each) for each in connections]))
            shops[-1].take_turn(WARM_S)
            with tool(shop.pid):
                shops[-1].take_turn(WARM_S)
        yield shops


class Cost(NamedTuple):
    """Of one request."""

    untraced_s: float
    traced_s: float  # with the recorder's CPU time
    size: float
    rate: float  # that the traced copy kept up

    @property
    def added(self) -> float:
        return self.traced_s / self.untraced_s - 1


def cross_over(shops: list[Shop], tool: Tool, run_s: float) -> Cost:
    """The copies take short turns, and each is traced for half of the time."""
    cpu, requests, size = [0.0, 0.0], [0, 0], 0
    turns = round(run_s / TURN_S / 2)
    for pair in shops, shops[::-1]:
        with tool(pair[1].pid) as recording:
            pair[1].take_turn(3)  # in which ntrace reads symbols
            size -= recording.size()
            before = [cpu_s(pair[0].pid), cpu_s(pair[1].pid) + recording.cpu_s()]
            for turn in range(2 * turns):
                requests[turn % 2] += pair[turn % 2].take_turn(TURN_S)
            cpu[0] += cpu_s(pair[0].pid) - before[0]
            cpu[1] += cpu_s(pair[1].pid) + recording.cpu_s() - before[1]
            size += recording.size()
    rate = requests[1] / (2 * turns * TURN_S)
    return Cost(cpu[0] / requests[0], cpu[1] / requests[1], size / requests[1], rate)


def cost(settings: Settings, verdicts: Verdicts) -> None:
    """only what `--preset service --with calls` costs"""
    headings = "CPU a request", "With calls", "Added", "Requests a second", "Bytes a request"
    start_table(".NET", *headings)
    tool = ntrace([*FLAGS, "--rotate-size=10GB"])
    for version in DOTNET:
        with twin_shops(version, tool) as shops:
            one = cross_over(shops, tool, 2 * settings.runs)
        times = (f"{seconds * 1e6:,.0f} µs" for seconds in (one.untraced_s, one.traced_s))
        print_row(version, *times, f"{one.added:.0%}", f"{one.rate:,.0f}", f"{one.size:,.0f}")
        verdicts.expect(one.added < TARGET, f"calls, .NET {version}: under {TARGET:.0%} more CPU")
