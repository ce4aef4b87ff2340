"""Real traces that the runtime writes by itself, with no collector involved."""

import functools

from harness import Sandbox, target

from nettrace import RUNTIME, SAMPLER

NAMES = f"{RUNTIME}:0x2000020018:5"
SAMPLES = f"{SAMPLER}:0:5"


@functools.cache
def recording(*scenario, providers=SAMPLES, runtime="10"):
    """The bytes of a complete trace of a Target scenario, made once."""
    box = Sandbox()
    try:
        env = {
            "DOTNET_EnableEventPipe": "1",
            "DOTNET_EventPipeOutputStreaming": "1",
            "DOTNET_EventPipeOutputPath": str(box / "trace"),
            "DOTNET_EventPipeConfig": providers,
        }
        box.run(*target(*scenario, runtime=runtime), env=env)
        return (box / "trace").read_bytes()
    finally:
        box.close()


def saved(box, data, name="a.nettrace"):
    (box / name).write_bytes(data)
    return box / name


def verified(box, *paths, code=0):
    """What `ntrace verify` finds, however few frames are named: a dict, or a list of them."""
    found = box.ntrace("verify", "--json", "--min-named", "0", *paths, code=code).json
    return found if len(paths) > 1 else found[0]
