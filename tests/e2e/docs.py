"""The code in the project's Markdown, for the tests that check it or run it."""

import re

from harness import ROOT

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def blocks(page, heading):
    """The fenced blocks between that heading of docs/PAGE and the next."""
    text = (ROOT / "docs" / page).read_text()
    rest = re.split(rf"^#+ {re.escape(heading)}$", text, flags=re.M)[1]
    return [code for _, code in FENCE.findall(re.split(r"^##+ ", rest, flags=re.M)[0])]
