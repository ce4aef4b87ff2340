"""tests/apps/Shop, with the PostgreSQL and the second service behind it, all on loopback."""

import contextlib
import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import DOTNET, ROOT, until

SHOP = ROOT / "out/dotnet/bin/Shop/release/Shop.dll"
PASSWORD = "password-hunter2"  # every secret of the shop has "hunter2" in it
ORDERS = 300  # of the customer "ann"
TABLES = f"""
CREATE TABLE "Orders" AS SELECT n AS "Id", 'ann' AS "Customer" FROM generate_series(1, {ORDERS}) n;
CREATE TABLE "Lines" AS SELECT "Id", "Id" AS "OrderId", 1 AS "Cents" FROM "Orders";
CREATE INDEX ON "Lines" ("Id");
CREATE ROLE shop SUPERUSER LOGIN PASSWORD '{PASSWORD}';
"""


@contextlib.contextmanager
def postgresql():
    """Runs a server of its own, and gives the connection string."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    with tempfile.TemporaryDirectory(prefix="ntpg", dir="/tmp") as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "text": True}
        if os.geteuid() == 0:  # which the server refuses to be
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        initdb = programs / "initdb", "--no-sync", "--no-locale", "-EUTF8", "-Atrust", "data"
        subprocess.run(initdb, check=True, **options)
        server = programs / "postgres", "-Ddata", "-F"
        single = server[0], "--single", *server[1:], "postgres"
        subprocess.run(single, input=TABLES, check=True, stderr=subprocess.STDOUT, **options)
        Path(folder, "data/pg_hba.conf").write_text("host all shop 127.0.0.1/32 password\n")
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        address = "-h127.0.0.1", f"-p{port}", "-k", folder
        log = Path(folder, "log")
        with log.open("w") as errors:
            process = subprocess.Popen([*server, *address], stderr=errors, **options)
        try:
            until(lambda: "ready to accept" in log.read_text() or process.poll(), "PostgreSQL")
            assert process.poll() is None, log.read_text()
            yield f"Host=127.0.0.1;Port={port};Database=postgres;Username=shop;Password={PASSWORD}"
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


def start_shop(box, database, *before, runtime="10", env=None):
    """`before` is a command to run it under, such as NTRACE, "collect", "--". Returns the process,
    which ends when its stdin is closed, and the shop's port."""
    supplier = box.start(DOTNET["10"], SHOP, "supplier", stdin=subprocess.PIPE)
    address = "http://127.0.0.1:" + supplier.expect(r"port (\d+)\n")[1]
    env = {"SHOP_DATABASE": database, "SHOP_SUPPLIER": address, **(env or {})}
    shop = box.start(*before, DOTNET[runtime], SHOP, "shop", stdin=subprocess.PIPE, env=env)
    shop.ready()
    return shop, int(shop.expect(r"port (\d+)")[1])


def get(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200, path
        return response.read().decode()


def line_of(comment):
    """ "Orders.cs:13", for the line of the shop that ends in that comment."""
    (place,) = (
        f"{source.name}:{number}"
        for source in (ROOT / "tests/apps/Shop").glob("*.cs")
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if line.endswith("// " + comment)
    )
    return place


if __name__ == "__main__":  # for scripts/bench
    with postgresql() as connection_string:
        print(f"ready {os.getpid()}\n{connection_string}", flush=True)
        sys.stdin.read()
