"""The docs, the man page and the committed completions agree with the option tables."""

import functools
import re
import subprocess

import pytest
from harness import NTRACE, ROOT

from docs import FENCE

pytestmark = pytest.mark.heavy

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FLAG = r"(?<![^\s\[|(\"'])--?[a-z][a-z-]*"

# Placeholders, and other programs' flags, that a page names on their own.
FOREIGN = {
    "CHANGELOG.md": {"--stop-on-exception", "--stop-on-gc-pause"},
    "collecting.md": {"--api-key", "--cap-add", "--key-file"},
    "install.md": {"--source"},
    "verdicts.md": {"--blame-crash"},
}


def ntrace(*args):
    return subprocess.run([NTRACE, *args], capture_output=True, text=True)


@functools.cache
def flags_of(command):
    """None if there is no such command."""
    shown = ntrace("help", command)
    if shown.returncode:
        return None
    rows = re.findall(r"^  (?:(-[\w-]+), )?(--[\w-]+)", shown.stdout, re.M)
    return {name for row in rows for name in row if name}


@functools.cache
def all_flags():
    commands = [row.split("\t")[0] for row in ntrace("candidates", "commands").stdout.splitlines()]
    return {"--version"}.union(*map(flags_of, commands))


def faults(text, foreign=()):
    """The commands and flags in a page's code that ntrace does not have."""
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCE.sub("", text))]
    listings = [code for _, code in FENCE.findall(text)] + re.findall(r"^    +(\S.*)", text, re.M)
    lines = [re.sub(r"(^|\s)#.*", "", x) for c in listings for x in re.split(r"(?<![\\`])\n", c)]
    starts = r"(?:^|[;&|(]|\$ |run:|script:|- |/)\s*"
    for code in spans + lines:
        for command, rest in re.findall(
            rf"{starts}ntrace(?:\.exe)? ([a-z][a-z-]*)(.*)", code, re.S
        ):
            ours = re.split(r"\s--(?:\s|$)|[;&)]|\s\|\s+[a-z]|\sntrace\s", rest)[0]
            known = flags_of(command)
            if known is None:
                yield f"ntrace {command}"
            else:
                yield from (f"{command} {f}" for f in re.findall(FLAG, ours) if f not in known)
    for span in spans:
        if span.startswith("--") or flags_of(span.split(" ")[0] or "-"):
            for flag in re.findall(FLAG + r"\*?", re.split(r"(?:^|\s)--\s", span)[0]):
                pattern = flag.replace("*", ".*")
                if flag not in foreign and not any(re.fullmatch(pattern, f) for f in all_flags()):
                    yield flag


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_names_only_what_exists(page):
    assert not list(faults(page.read_text(), FOREIGN.get(page.name, ())))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Run `ntrace halt`.", ["ntrace halt"]),
        ("`ntrace stop\n--duration 1s`", ["stop --duration"]),
        ("With `--stop-on-fire PATH` or `--stop-on-*`.", ["--stop-on-fire"]),
        ("See `report --htm`.", ["--htm"]),
        ("```sh\nntrace collect -z \\\n  --no -- ls --all\n```", ["collect -z", "collect --no"]),
        ("```yaml\n- run: ntrace ps --jason | jq -r .\n```", ["ps --jason"]),
    ],
)
def test_the_check_finds_what_does_not(text, found):
    assert list(faults(text)) == found


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_generated_files_are_current(box):
    box.run(ROOT / "scripts/generate", box.dir)
    fresh = [path.relative_to(box.dir) for path in box.dir.rglob("*") if path.is_file()]
    assert len(fresh) == 6
    stale = [str(path) for path in fresh if (box / path).read_text() != (ROOT / path).read_text()]
    assert not stale, "run scripts/generate"


def test_the_man_page_renders_with_every_option(box):
    box.run("mandoc", "-T", "lint", "-W", "error", ROOT / "share/ntrace.1")
    page = re.sub(r".\x08", "", box.run("mandoc", "-T", "ascii", ROOT / "share/ntrace.1").out)
    assert all_flags() <= set(re.findall(FLAG, page))
