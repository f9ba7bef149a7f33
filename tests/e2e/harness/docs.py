"""Reads the manual, so that tests can hold it to its word."""

import re

from harness import ROOT


def blocks(page, language):
    text = (ROOT / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def section(page, heading):
    text = (ROOT / page).read_text()
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", text, re.S | re.M)[1]


def operators(heading):
    """The names in the second column of a table of docs/operators.md, by row."""
    rows = re.findall(
        r"^\| (.+?) \| (.+?) \|", section("docs/operators.md", heading), re.M
    )
    return {group: set(names.split(", ")) for group, names in rows[1:]}
