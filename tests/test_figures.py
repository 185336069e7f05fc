"""Printed figures add up: a gain is a difference of two printed scores, and a mean is a mean."""

import html
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from frames import PAIR, TWIN, board_of, names, row_named, scores
from shortbench.reports.ablation import ablation_of
from shortbench.reports.comparison import comparison_of
from shortbench.reports.leaderboards.dataset_page import DatasetPage
from shortbench.reports.leaderboards.suite_page import SuitePage
from shortbench.reports.papers.paper_table import PaperTable
from shortbench.reports.summarizing import suite_result
from shortbench.reports.tables import as_markdown
from shortbench.results.board import board
from shortbench.results.cells import cells_of
from shortbench.results.scores import joined
from toy import SPEC, register_pair

TASKS = (SPEC, TWIN)
METHODS = ("erm", "first", "second")


def random_frame(seed):
    """Scores on both sides of chance. Methods have fewer seeds than ERM, and so may their tasks."""
    random, frames, values = np.random.default_rng(seed), [], {}
    for name in METHODS:
        for spec in TASKS:
            count = 3 if name == "erm" or seed % 2 else random.integers(2, 4)
            values[name, spec.id] = random.uniform(0.05, 0.7) + random.uniform(0, 0.2, count)
            frames.append(scores(name, *values[name, spec.id], spec=spec, searched=True))
    return joined(frames), values


def numbers_in(cell):
    """The cell's figure, and then any two scores that it names."""
    text = html.unescape(cell).replace("\xa0", " ").split("<br>")[0]
    named = re.search(r"\(([\d.]+) − ([\d.]+)\)", text)
    figure = re.search(r"[-+−]?[\d.]+", text)
    return figure and float(figure[0].replace("−", "-")), named and list(map(float, named.groups()))


def assert_gain(cell, ours, theirs):
    gain, named = numbers_in(cell)
    first, second = named or (numbers_in(ours)[0], numbers_in(theirs)[0])
    assert gain == pytest.approx(first - second, abs=0.151)


def assert_mean(cell, parts):
    assert numbers_in(cell)[0] == pytest.approx(
        np.mean([numbers_in(p)[0] for p in parts]), abs=0.101
    )


def markdown_rows(text, key=0):
    lines = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("|")]
    found = {name: row for row in lines for name in METHODS if name in row[key].lower()}
    return [cell.strip() for cell in lines[0]], found


def text_rows(text):
    return [re.split(r"  +", line) for line in text.splitlines() if re.search(r"\S  +\S", line)]


@pytest.mark.parametrize("seed", range(12))
def test_a_benchmark_adds_up(seed):
    frame, values = random_frame(seed)
    ranking = board(frame, TASKS)
    rows = [row_named(ranking, name) for name in METHODS[1:]]
    results = [suite_result(ranking, row, PAIR) for row in rows]
    lines = {line[0]: line[1:] for line in text_rows(str(results[0]))}
    for task in PAIR.tasks:
        assert numbers_in(lines[task][0])[0] == pytest.approx(
            100 * values["first", task].mean(), abs=0.051
        )
    for name in (*PAIR.tasks, "Mean", "Ranking score"):
        ours, *rivals = lines[name]
        for theirs, gain in zip(rivals[::2], rivals[1::2], strict=True):
            assert_gain(gain, ours, theirs)
    assert_mean(lines["Mean"][0], [lines[task][0] for task in PAIR.tasks])
    floored = np.mean([values["first", task].clip(min=1 / 3).mean() for task in PAIR.tasks])
    assert results[0].score.ranking.mean == pytest.approx(floored)

    lines = text_rows(str(ablation_of(results, rows)))
    for start in (k for k, line in enumerate(lines) if line[0] in ("Mean", "Ranking score")):
        ours, erm, gains, against_first = (line[1:] for line in lines[start : start + 4])
        for cells in zip(gains, ours, erm, strict=True):
            assert_gain(*cells)
        assert_gain(against_first[0], ours[1], ours[0])


@pytest.mark.parametrize("seed", range(12))
def test_tables_and_pages_add_up(seed):
    register_pair()
    frame, _ = random_frame(seed)
    _, rows = markdown_rows(PaperTable(board(frame, TASKS), PAIR.id, {}).markdown())
    for name in METHODS[1:]:
        _, toy, twin, mean, gain, ranking, ranking_gain = rows[name]
        assert_mean(mean, [toy, twin])
        assert_gain(gain, mean, rows["erm"][3])
        assert_gain(ranking_gain, ranking, rows["erm"][5])

    one = board(frame, [SPEC])
    alone = one.only(lambda row: row.entry.name == "first")
    _, rows = markdown_rows(PaperTable(alone, None, {}).markdown())
    assert numbers_in(rows["first"][2])[1], "ERM has no row, so the gain names its score"
    assert_gain(rows["first"][2], None, None)

    page, (section,) = DatasetPage(one, Path("leaderboards")), one.sections
    _, rows = markdown_rows(as_markdown(page.table(section)), key=1)
    assert_gain(rows["first"][3], rows["first"][2], rows["erm"][2])

    page = SuitePage(PAIR, frame, Path("leaderboards"))
    header, rows = markdown_rows(as_markdown(page.summary(page.board.sections[0])), key=1)
    _, cells = markdown_rows(as_markdown(page.cells(page.board.sections[0])))
    ours, erm = (dict(zip(header, rows[name], strict=True)) for name in ("first", "erm"))
    assert_mean(ours["Mean"], cells["first"][2:])
    for column in ("Mean", "Ranking score"):
        assert_gain(ours[f"{column} over ERM"], ours[column], erm[column])


@pytest.mark.parametrize("seed", range(1, 12, 2))
def test_a_comparison_adds_up(seed):
    frame, _ = random_frame(seed)
    erm, first, _ = cells_of(frame[frame.task == SPEC.id])
    text = str(comparison_of(["first", "erm"], [first, erm]))
    (line,) = (line for line in text_rows(text) if line[0] == "ood accuracy")
    assert_gain(line[3], line[1], line[2])


def test_a_verdict_follows_the_ranking_score_and_gives_both_where_they_differ():
    erm = scores("erm", 0.10, 0.11, 0.12, searched=True)
    ranking = board_of(erm, scores("mine", 0.30, 0.32, 0.33, searched=True))
    result = suite_result(ranking, row_named(ranking, "mine"), PAIR)
    assert result.against_erm.mean == pytest.approx(0.95 / 3 - 0.11)
    assert (result.verdict, result.against_erm.ranking.mean) == ("no clear difference", 0)
    assert (
        "mine shows no clear difference from ERM tuned without group labels on toy@1: "
        "+0.0 ± 0.0 points in the ranking score, which counts runs below chance as chance (mine "
        "and ERM tuned without group labels had some). Without that rule, the difference is "
        "+20.7 ± 1.4."
    ) in str(result)


@pytest.mark.parametrize(
    ("erm", "rival", "bold"),
    [
        ((0.50, 0.51, 0.52), (0.70, 0.72, 0.71), ["rival"]),
        ((0.50, 0.51, 0.52), (0.50, 0.51, 0.52), ["erm"]),
        ((0.10, 0.11, 0.12), (0.0, 0.0, 0.0), []),
        ((0.10, 0.11, 0.12), (0.36, 0.37, 0.10), []),
        (None, (0.70, 0.72, 0.71), []),
    ],
)
def test_bold_needs_a_win_over_erm_and_chance(erm, rival, bold):
    frames = [scores("rival", *rival), *([scores("erm", *erm)] if erm else [])]
    (section,) = board_of(*frames).sections
    assert names(section.in_bold()) == bold
    assert (section.why_no_winner == "") == (bold == ["rival"])


@pytest.mark.parametrize(
    ("options", "tiers"),
    [
        (
            (),
            [
                "Group labels for validation",
                "Group labels for validation",
                "Group labels or shifted data for training",
                "Group labels or shifted data for training",
            ],
        ),
        (
            ("--tier", "blind", "--tier", "informed"),
            [
                "No group labels",
                "No group labels",
                "Group labels or shifted data for training",
                "Group labels or shifted data for training",
            ],
        ),
    ],
)
def test_four_methods_give_one_table_of_four_rows(cli, options, tiers):
    out = cli("table", "erm", "jtt", "group_dro", "dfr", "--dataset", "edos", *options).out
    rows = [line.split(" | ")[:2] for line in out.splitlines() if line.startswith("|")][2:]
    titles = ["| ERM", "| JTT", "| Group DRO", "| DFR"]
    assert rows == [list(pair) for pair in zip(titles, tiers, strict=True)]


def test_a_table_of_one_tier(cli):
    out = cli("table", "--dataset", "edos", "--tier", "informed").out
    assert re.findall(r"\| \*([\w ]+)", out) == ["Group labels or shifted data for training"]
    assert "Did you mean" in cli("table", "--tier", "blnd", status=2).err
    refusal = cli("table", "erm", "dfr", "--dataset", "edos", "--tier", "blind", status=2).err
    assert "dfr has no row in the tier blind, only: informed" in refusal
    assert "in the tier undeclared" in cli("table", "--tier", "undeclared", status=2).err


@pytest.mark.slow
def test_the_readme_and_the_results_have_the_boards_figures():
    root = Path(__file__).parents[1]
    best, *others = runpy.run_path(root / "tools/findings.py")["tables"]()
    assert best in (root / "README.md").read_text("utf-8")
    results = (root / "docs/results.md").read_text("utf-8")
    assert [table for table in others if table not in results] == []
