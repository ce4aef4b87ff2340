"""A real S3 server on loopback, and rclone."""

import json
import socket

from harness import TOOLS, until
from optional_tools import from_conda

RCLONE = TOOLS / "s3-4.18/bin/rclone"
WEED = TOOLS / "s3-4.18/bin/weed"
SERVERS = "master", "volume", "filer", "s3"


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


def start_s3(box, bucket):
    """Returns the variables that let rclone use it, once the bucket exists."""
    names = [f"{server}.port{kind}" for server in SERVERS for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    keys = {"accessKey": "tester", "secretKey": "only-for-this-test"}
    user = {"name": "tester", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (box / "s3").mkdir()
    (box / "s3.json").write_text(json.dumps({"identities": [user]}))
    server = box.start(
        *(from_conda(WEED), "server", "-dir=s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
        *(f"-{server}.localSocket={box.tmp / server}" for server in ("filer", "s3")),
    )
    secret = {
        "RCLONE_S3_ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}",
        "RCLONE_S3_ACCESS_KEY_ID": keys["accessKey"],
        "RCLONE_S3_SECRET_ACCESS_KEY": keys["secretKey"],
    }

    def has_bucket():
        assert server.poll() is None, server.err
        return not rclone(box, secret, "mkdir", f":s3:{bucket}", code=None).returncode

    server.expect("Start Seaweed S3 API Server")
    until(has_bucket, "the bucket")
    return secret


def rclone(box, secret, *words, **options):
    return box.run(RCLONE, "--config=", "--s3-provider=Other", *words, env=secret, **options)
