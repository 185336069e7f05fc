"""Suites with controls and imbalanced classes, and the real suite itself."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

import shortbench as sb
from frames import TWIN, row_named, scores
from shortbench.data.suites import datasets_of, find_suite, suite_for, tasks_by_kind, tasks_of
from shortbench.reports.pictures.heat_map import HeatMap
from shortbench.reports.summarizing import suite_result
from shortbench.results.board import board
from shortbench.results.scores import joined, scores_of
from shortbench.runs import job
from toy import RANGED, SPEC, build, in_turn, register_pair

CALM = SPEC.model_copy(update={"name": "calm"})
WIDE = sb.Suite(
    name="wide", version=1, tasks=("toy@1", "twin@1"), controls=("calm@1",), imbalanced=True
)
SCORES = {
    "erm": [(0.5, 0.52, 0.51), (0.8, 0.81, 0.82), (0.9, 0.92, 0.91)],
    "class_balanced": [(0.7, 0.6, 0.8), (0.6, 0.62, 0.61), (0.9, 0.9, 0.9)],
    "mine": [(0.7, 0.73, 0.71), (0.7, 0.72, 0.73), (0.85, 0.88, 0.85)],
}


@pytest.fixture
def wide():
    register_pair()
    sb.register_dataset(CALM)(build)
    sb.register_suite(WIDE)


def wide_board(**changed):
    frames = [
        scores(name, *values, spec=spec, searched=True)
        for name, cells in (SCORES | changed).items()
        for spec, values in zip((SPEC, TWIN, CALM), cells, strict=False)
    ]
    return board(joined(frames), [SPEC, TWIN], [CALM])


def test_controls_have_a_cost_and_are_no_part_of_the_score(wide):
    ranking = wide_board()
    result = suite_result(ranking, row_named(ranking, "mine"), WIDE)
    mine, erm, balanced = (np.array(SCORES[name]) for name in ("mine", "erm", "class_balanced"))
    assert result.score.mean == pytest.approx(mine[:2].mean())
    for found, first, second in (
        (result.control_cost, erm[2], mine[2]),
        (result.against_class_balanced, mine[:2].mean(0), balanced[:2].mean(0)),
    ):
        expected = ttest_rel(first, second).confidence_interval()
        assert (found.low, found.high) == pytest.approx(expected)
    assert {name: str(wins) for name, wins in result.wins.items()} == {
        "erm": "1 won, 0 tied, 1 lost",
        "class_balanced": "1 won, 1 tied, 0 lost",
    }
    assert "scores 86.0, which is 5.0 ± 2.5 points lower than ERM's 91.0" in str(result)


def test_a_row_without_its_controls_is_not_ranked(wide):
    row = row_named(wide_board(mine=SCORES["mine"][:2]), "mine")
    assert (row.reasons_unranked, row.control_cost) == (["not run on calm@1"], None)


def test_the_heat_map_has_each_gain_and_marks_the_clear_ones():
    (lines,) = HeatMap.of(wide_board()).panels.values()
    found = {name: [(s.points, s.is_clear) for s in squares] for name, squares in lines}
    assert found == {
        "mine": [(20.333, True), (-9.333, True), (-5, True)],
        "class_balanced": [(19, False), (-20, True), (-1, False)],
    }


def test_mean_accuracy_weighs_the_test_groups_as_in_training():
    by_group = [
        sb.Metric(name=f"g{k}", description="", splits=("ood",), groups=(k,)) for k in (1, 0)
    ]
    spec = SPEC.model_copy(update={"metrics": (*SPEC.metrics, *by_group)})

    def entry(name, **accuracies):
        frame = scores(name, 0.5, 0.5, 0.5, spec=spec, searched=True)
        runs = frame.drop_duplicates("data_seed").run
        runs = [run.model_copy(update={"metrics": run.metrics | accuracies}) for run in runs]
        return scores_of(replace(frame.entry[0]), runs)

    ranking = board(joined([entry("erm", g0=0.9, g1=0.5), entry("mine", g0=0.8, g1=0.7)]), [spec])
    sizes = {"toy@1": sb.GroupSizes(train=(90, 10), test=(50, 50))}
    assert row_named(ranking, "mine").accuracy_cost(sizes).scores == pytest.approx((0.86, 0.79))


@pytest.mark.slow
def test_an_entry_counts_for_every_suite_that_has_its_dataset(wide, cli, monkeypatch):
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)
    Path("dial.py").write_text(RANGED)
    cli("benchmark", "--suite", "pair", "--method", "dial.py", "--submit")
    trained, train = [], job._train

    def counting(each, journal):
        trained.append((each.setup.method.name, each.experiment.spec.name))
        return train(each, journal)

    monkeypatch.setattr(job, "_train", counting)
    only_new = ["--suite", "wide", "--submit", "--dataset", "calm"]
    cli("benchmark", "--method", "dial.py", *only_new)
    cli("benchmark", "--method", "class_balanced", *only_new, "--dataset=toy", "--dataset=twin")
    assert {dataset for method, dataset in trained if method != "class_balanced"} == {"calm"}

    cli("verify")
    cli("leaderboard")
    pair, wide = (
        {
            (row["method"], row["tier"]): row
            for row in json.loads(Path("leaderboards", f"{name}@1.json").read_text())["rows"]
        }
        for name in ("pair", "wide")
    )
    assert wide.keys() == pair.keys()
    dial, erm = wide["dial", "validated"], wide["erm", "validated"]
    assert dial["score"] == pair["dial", "validated"]["score"]
    cost = erm["controls"]["calm@1"]["mean"] - dial["controls"]["calm@1"]["mean"]
    assert dial["control_cost"]["mean"] == pytest.approx(cost)

    printed = json.loads(cli("benchmark", "--suite", "wide", "--method", "dial.py", "--json").out)
    for field in ("control_cost", "against_class_balanced"):
        assert printed[field]["high"] == pytest.approx(dial[field]["high"])
    table = cli("table", "dial.py", "--suite", "wide", "--tier", "validated", "--format", "csv")
    (line,) = csv.DictReader(io.StringIO(table.out))
    assert float(line["control_cost"]) == pytest.approx(cost)


@pytest.mark.slow
def test_class_balancing_runs_where_no_entry_of_it_matches(wide, cli, monkeypatch):
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)
    Path("dial.py").write_text(RANGED)
    output = cli("benchmark", "--suite", "wide", "--method", "dial.py", "--seeds", 2)
    assert "no precomputed class_balanced results for toy@1, twin@1, so" in output.err
    assert "Against class_balanced" in output.out


@pytest.mark.parametrize(
    ("datasets", "suite"),
    [
        ([], "core"),
        (["edos"], "core"),
        (["edos", "adult@1"], "real"),
        (["adult", "my.toml"], "core"),
    ],
)
def test_the_suite_is_the_one_that_has_the_datasets(datasets, suite):
    assert suite_for(datasets).name == suite


def test_the_real_suite_has_ten_datasets_of_five_kinds_and_a_control_for_each():
    suite = find_suite("real")
    kinds = tasks_by_kind(tasks_of(suite))
    assert (len(suite.tasks), len(kinds)) == (10, 5)
    assert sorted(spec.inputs for spec in datasets_of(suite)[10:]) == sorted(kinds)


@pytest.mark.slow
@pytest.mark.parametrize("task", [spec.id for spec in tasks_of(find_suite("real"))])
def test_the_real_suite_states_its_group_sizes(task, real_dataset):
    data = real_dataset(task)
    counts = {k: data.split(k).metadata["group"].bincount().tolist() for k in ("train", "test")}
    assert sb.GroupSizes(**counts) == find_suite("real").group_sizes[task]
