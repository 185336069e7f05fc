"""On random boards, every view has the order, ties, marks and ERM that SciPy works out."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

import toy
from frames import PAIR, TWIN, scores
from shortbench.reports.leaderboards.rendering import render
from shortbench.reports.leaderboards.suite_page import SuitePage
from shortbench.reports.papers.paper_table import PaperTable
from shortbench.reports.summarizing import suite_result
from shortbench.results.scores import joined
from toy import SPEC

TITLES = {
    "No group labels": "blind",
    "Group labels for validation": "validated",
    "Group labels or shifted data for training": "informed",
}
TIERS = tuple(TITLES.values())
GAIN = r"[+−-]\d+\.\d ± \d+\.\d"


def random_results(seed):
    """By tier and name: the values [task, seed], and whether a run has a dead model."""
    random = np.random.default_rng(seed)
    luck, results = random.normal(0, 0.03, (2, 3)), {}
    for tier in TIERS:
        for name in ["m0", "m1", "m2"] + (["erm"] if tier != "informed" else []):
            level = 0.6 + random.choice([0, 0.003, 0.02, 0.1])
            noise = random.normal(0, random.choice([0.0002, 0.03]), (2, 3))
            results[tier, name] = level + luck + noise, random.random() < 0.25
    return results


def expected_from(results):
    """By tier, best first: a name, whether it ties with the first, its mark and its gain."""

    def interval(first, second):
        return ttest_rel(first.mean(0), second.mean(0)).confidence_interval()

    expected = {}
    for tier in TIERS:
        rows = {name: result for (of, name), result in results.items() if of == tier}
        order = sorted(rows, key=lambda name: -rows[name][0].mean())
        erm, best = (
            results["blind" if tier == "blind" else "validated", "erm"][0],
            rows[order[0]][0],
        )
        expected[tier] = []
        for name in order:
            values, dead = rows[name]
            tied = (best - values).mean() < 0.005 or interval(best, values).low <= 0
            gain = ""
            if name != "erm":
                low, high = interval(values, erm)
                gain = f"{50 * (low + high):+z.1f} ± {50 * (high - low):.1f}"
            expected[tier].append((name, tied, dead, gain))
    return expected


def with_bold(results, rows, tier):
    """A paper marks no ties. Of those that tie with the first, it has in bold what beats ERM."""
    erm = results["blind" if tier == "blind" else "validated", "erm"][0].mean(0)

    def wins(name):
        ours = results[tier, name][0].mean(0)
        is_clear = name != "erm" and ttest_rel(ours, erm).confidence_interval().low > 0
        return is_clear and (ours - erm).mean() >= 0.005

    tied = [name for name, is_tied, *_ in rows if is_tied]
    bold = list(filter(wins, tied)) or {"erm"} & set(tied)
    return [(name, name in bold, *rest) for name, _, *rest in rows]


def gain_in(line):
    found = re.search(GAIN, line.replace("&nbsp;", " "))
    return found[0].replace("−", "-") if found else ""


def by_tier(text, heading, read_row):
    parts = re.split(heading, text)[1:]
    return {
        TITLES[tier]: [row for line in body.splitlines() if (row := read_row(line))]
        for tier, body in zip(parts[::2], parts[1::2], strict=True)
    }


def on_the_page(line):
    if found := re.match(r"\| (\d)(\s≈)? \| \[(\w+)\]", line.replace("&nbsp;", " ")):
        return found[3], found[1] == "1" or bool(found[2]), "‡" in line, gain_in(line)
    return None


def in_a_paper(line):
    line = line.replace(r"$\pm$", "±").replace("$-$", "−").replace(r"$^\ddagger$", "‡")
    name, *cells = re.split(r" [|&] ", line.removeprefix("| "))
    if not re.match(r"m\d|ERM", name) or not cells:
        return None
    bold = cells[4].startswith(("**", r"\textbf"))
    return name.split()[0].lower(), bold, "‡" in line, gain_in(line)


@pytest.mark.parametrize("seed", range(12))
def test_text_json_markdown_latex_and_figures_agree(seed):
    toy.register_pair()
    results = random_results(seed)
    expected = expected_from(results)
    frame = joined(
        scores(name, *values[k], spec=spec, tier=tier, dead=dead and k == 0, searched=True)
        for (tier, name), (values, dead) in results.items()
        for k, spec in enumerate([SPEC, TWIN])
    )
    page = SuitePage(PAIR, frame, Path("leaderboards"))
    paper = PaperTable(page.board, PAIR.id, {})

    bold = {tier: with_bold(results, rows, tier) for tier, rows in expected.items()}
    tiers = f"({'|'.join(TITLES)})"
    summaries = render("suite", page=page).partition("## Scores by dataset")[0]
    assert by_tier(summaries, f"## {tiers}\n", on_the_page) == expected
    assert by_tier(paper.markdown(), rf"\| \*{tiers}\*", in_a_paper) == bold
    assert by_tier(paper.latex(cite=False), rf"emph{{{tiers}}}", in_a_paper) == bold

    flat = [(tier, place, *row) for tier in TIERS for place, row in enumerate(expected[tier], 1)]
    listed = json.loads(page.json())["rows"]
    for row, item, (tier, place, name, tied, dead, gain) in zip(
        page.board.in_order, listed, flat, strict=True
    ):
        assert (item["tier"], item["place"], item["variant"]) == (tier, place, name)
        assert bool(item["tasks"]["toy@1"]["dead_runs"]) == dead
        text = str(suite_result(page.board, row, PAIR))
        assert f"rank {place} of {len(expected[tier])} in the {tier} tier" in text
        assert ("a model predicted only one class in 1 of 3 runs" in text) == dead
        if gain:
            gap = item["against_erm"]
            assert f"{100 * gap['mean']:+z.1f} ± {100 * (gap['high'] - gap['mean']):.1f}" == gain
            erm = "ERM tuned without group labels" if tier == "blind" else "tuned ERM"
            assert f"{erm} on the suite: {gain} points" in text
        if tier == "blind" and place > 1 and (best := expected[tier][0][0]) != "erm":
            assert (f"\n{name} is worse than {best}:" in text) == (not tied)

    for axes, tier in zip(paper.figure().axes, TIERS, strict=True):
        rows = [row for row in expected[tier] if row[3]]
        labels = [name + " (collapsed or failed runs)" * dead for name, _, dead, _ in rows]
        assert [label.get_text() for label in axes.get_yticklabels()] == labels
        means = [float(gain.split()[0]) for *_, gain in rows]
        assert list(axes.containers[0][0].get_xdata()) == pytest.approx(means, abs=0.051)
        assert ("ERM tuned without group labels" in axes.get_title("left")) == (tier == "blind")
    for axes, tier in zip(page.picture.draw().axes, TIERS, strict=True):
        means = [float(gain.split()[0]) if gain else 0 for *_, gain in expected[tier]]
        drawn = [point[0].get_ydata()[0] for point in axes.containers]
        assert drawn == pytest.approx(means, abs=0.051)


def test_the_random_boards_have_ties_and_clear_gaps_and_marks():
    rows = [
        row
        for seed in range(12)
        for tier in expected_from(random_results(seed)).values()
        for row in tier[1:]
    ]
    assert {(tied, dead) for _, tied, dead, _ in rows} == {(a, b) for a in (0, 1) for b in (0, 1)}
