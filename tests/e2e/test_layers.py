"""scripts/check-layers fails on each kind of fault that it looks for."""

import pytest
from harness import ROOT

SOUND = {
    "include/ntrace/base/low.h": "#pragma once\nint low(void);\nextern const int table[];\n",
    "include/ntrace/os/high.h": "#pragma once\nint high(void);\nextern int count;\n",
    "src/base/low.c": """#include "ntrace/base/low.h"
const int table[] = {1};
/* A comment's high(), a member and a string are no use of it. */
int low(void) { struct { const char *x; } s = {"high() {"}; return s.high + (&s)->high; }
""",
    "src/os/high.c": """#include "ntrace/os/high.h"
int count;
int high(void) { return low() + table[0]; }
""",
}
CALL = "int again(void) { return %s; }\n"


def check(box, additions, code):
    for name in {*SOUND, *additions}:
        (box / name).parent.mkdir(parents=True, exist_ok=True)
        (box / name).write_text(SOUND.get(name, "") + additions.get(name, ""))
    checker = box.run(ROOT / "scripts/check-layers", box.dir, code=code)
    return checker.out + checker.err


def test_a_sound_tree_passes(box):
    assert check(box, {}, 0) == ""


FAULTS = {
    "call": ({"src/base/low.c": CALL % "high()"}, "low.c uses high of src/os/high.c"),
    "variable": ({"src/base/low.c": CALL % "count"}, "low.c uses count of src/os/high.c"),
    "table": ({"src/base/low.c": "static void *all[] = {high};"}, "low.c uses high of"),
    "three files": (
        {
            "src/os/third.c": "int third(void) { return high(); }",
            "src/base/low.c": CALL % "third()",
        },
        "src/os/third.c uses high of src/os/high.c",
    ),
    "inline": (
        {
            "include/ntrace/base/low.h": "int high(void);\n#define HIGH() high()\n"
            "static inline int near(void) { return HIGH(); }\n",
            "src/base/low.c": CALL % "near()",
        },
        "low.c uses high of src/os/high.c",
    ),
    "on Windows": (
        {"src/os/win/w.c": "int w(void) { return high(); }", "src/os/high.c": CALL % "w()"},
        "src/os/win/w.c uses high of src/os/high.c",
    ),
    "includes": (
        {
            "src/os/a.h": '#pragma once\n#include "b.h"\n',
            "src/os/b.h": '#pragma once\n#include "a.h"\n',
        },
        "src/os/b.h includes src/os/a.h",
    ),
    "headers clash": ({"src/os/private.h": "typedef int low;\n"}, "private.h"),
    "layers": ({"src/base/low.c": '#include "ntrace/os/high.h"\n'}, "includes a higher layer"),
    "prints": ({"src/base/low.c": CALL % 'puts("")'}, "only cli/ prints"),
    "platform": ({"src/base/low.c": "#ifdef _WIN32\n#endif\n"}, "belongs in os/"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(box, fault):
    additions, complaint = FAULTS[fault]
    assert complaint in check(box, additions, 1)
