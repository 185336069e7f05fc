"""The workflow that GitHub runs."""

import re

from code_blocks import ROOT

FIRST_ON_NODE_24 = {"actions/checkout": 5, "actions/setup-python": 6, "astral-sh/setup-uv": 7}


def test_no_action_runs_on_a_retired_node():
    workflow = (ROOT / ".github/workflows/ci.yml").read_text("utf-8")
    actions = re.findall(r"uses: (\S+)@v(\d+)", workflow)
    assert len(actions) == workflow.count("uses:")
    assert [name for name, major in actions if int(major) < FIRST_ON_NODE_24[name]] == []
