"""A network of a test's own, in which the stand-ins for a phone use the fixed ports."""

import os
import re

from harness import NTRACE, ROOT, until

STANDINS = ROOT / "tests/standins"


class Network:
    """Runs a sandbox's commands in a namespace that has nothing but loopback."""

    def __init__(self, box):
        self.box = box
        script = "ip link set lo up && echo ready $$ && exec sleep infinity"
        path = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
        holder = box.start("unshare", "--map-root-user", "--net", "sh", "-c", script, env=path)
        self.enter = ["nsenter", "--preserve-credentials", "-U", "-n", "-t", holder.ready()]
        box.env |= {
            "PATH": f"{STANDINS}:{box.env['PATH']}",
            "ANDROID_SDK_ROOT": "",
            "ANDROID_HOME": "",
        }

    def start(self, *command, **options):
        return self.box.start(*self.enter, *command, **options)

    def collect(self, *args, **options):
        return self.start(NTRACE, "collect", "-o", "t.nettrace", *args, **options)


def printed_properties(front):
    line = front.expect(r"-p:Diagnostic.*\n")[0]
    return dict(re.findall(r"-p:(\w+)=(\S+)", line))


def await_work(box, path):
    """Waits until the growing trace has samples inside the scenario `work`."""

    def has_work():
        snapshot = box.ntrace("snapshot", "-o", "peek.nettrace", code=None)
        return not snapshot.returncode and "WorkUntil" in box.ntrace("report", "peek.nettrace").out

    until(path.exists, path.name)
    until(has_work, "samples")
    (box / "peek.nettrace").unlink()
