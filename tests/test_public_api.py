"""What is public must keep working for ever, so nothing may become so by accident."""

import re
from pathlib import Path

import shortbench as sb
from api_snapshot import own_members, snapshot

PAGE = Path(__file__).parents[1] / "docs/architecture.md"
RELEASES = Path(__file__).with_name("released")


def lines(pattern):
    return {line for file in RELEASES.glob(pattern) for line in file.read_text().splitlines()}


def test_the_public_api_is_what_the_manual_lists():
    table = PAGE.read_text("utf-8").partition("## The public API")[2].partition("\n## ")[0]
    rows = re.findall(r"^\|[^|]*\| (`.*?) \|(.*)\|$", table, re.M)
    quoted = re.compile(r"`(\w+)`").findall
    listed = {name: set(quoted(members)) for names, members in rows for name in quoted(names)}
    things = {name: getattr(sb, name) for name in sb.__all__}
    assert listed == {
        k: own_members(v) if isinstance(v, type) else set() for k, v in things.items()
    }


def test_every_released_argument_field_and_flag_is_still_there():
    now = snapshot()
    optional = {line.partition(" = ")[0] + " required" for line in now}
    assert lines("*/api.txt") - now - optional == set()


def test_every_addition_is_listed_for_this_release():
    assert snapshot() - lines("*/api.txt") == set(), "If you mean it: python tests/api_snapshot.py"


def test_nothing_that_was_released_has_gained_a_required_argument():
    added = lines(f"{sb.__version__}/api.txt")
    earlier = {line.removesuffix("()") for line in lines("*/api.txt") - added}
    required = (line for line in added if line.endswith(" required"))
    owners = {line.partition("(" if "(" in line else ".")[0] for line in required}
    assert owners & earlier == set()
