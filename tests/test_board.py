"""The rules of ranking, on frames of a few rows."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

import shortbench as sb
from frames import MACHINE, PAIR, TWIN, board_of, names, row_named, scores
from shortbench.data.suites import find_suite, tasks_of
from shortbench.reports.summarizing import suite_result
from shortbench.results.board import board, verdict_of
from shortbench.results.cells import cells_of
from shortbench.results.exposure import Tuning
from shortbench.results.rows import Row
from shortbench.results.scores import joined
from shortbench.scoring.intervals import Estimate
from shortbench.submissions.loading import committed_scores
from toy import SPEC

ERM = scores("erm", 0.5, 0.6, 0.7)
TUNED_ERM = scores("erm", 0.6, 0.7, 0.8, tier="validated")
ON_TEST_DATA = Tuning(on="test", trials=0, by_hand=True)


def test_tiers_stand_apart_with_the_best_first():
    ranking = board_of(
        scores("grouped", 0.4, 0.4, 0.4, tier="informed"),
        ERM,
        scores("good", 0.9, 0.9, 0.9),
        TUNED_ERM,
        scores("selected", 0.9, 0.9, 0.9, select="ood_validation"),
        scores("tried", 1, 1, 1, undeclared=True),
    )
    assert {
        section.title.removesuffix(", fixed hyperparameters"): names(section.rows)
        for section in ranking.sections
    } == {
        "No group labels": ["good", "erm"],
        "Group labels for validation": ["selected", "erm"],
        "Group labels or shifted data for training": ["grouped"],
        "Undeclared tuning": ["tried"],
    }


def test_the_best_comes_with_those_that_pairing_cannot_tell_from_it():
    (section,) = board_of(
        scores("steady", 0.49, 0.69, 0.889),
        scores("noisy", 0.8, 0.3, 0.7),
        scores("best", 0.5, 0.7, 0.9),
        scores("a hair behind", 0.499, 0.699, 0.899),
        scores("edited", 1, 1, 1, outdated="older code"),
    ).sections
    assert names(section.best()) == ["best", "a hair behind", "noisy"]


def test_one_run_ties_only_with_its_equal():
    (section,) = board_of(scores("a", 0.6), scores("b", 0.5), scores("c", 0.6)).sections
    assert names(section.best()) == ["a", "c"]


def test_a_metric_may_rank_its_lowest_first():
    metrics = [metric.model_copy(update={"higher_is_better": False}) for metric in SPEC.metrics]
    spec = SPEC.model_copy(update={"metrics": tuple(metrics)})
    low, high = scores("low", 0.1, 0.11, 0.1, spec=spec), scores("erm", 0.2, 0.2, 0.21, spec=spec)
    (section,) = board_of(high, low, suite=[spec]).sections
    assert (names(section.best()), section.why_no_winner) == (["low"], "")


@pytest.mark.parametrize(
    ("first", "unbeaten"),
    [
        ((0.8, 0.9, 1.0), None),
        ((0.9, 0.5, 0.8), "chance"),  # its interval reaches down to 0.22
        ((0.7, 0.62, 0.72), "ERM"),
        ((0.502, 0.602, 0.702), "ERM"),  # a sure gain, of a fifth of a point
    ],
)
def test_only_the_first_can_win_and_only_if_it_beats_chance_and_erm(first, unbeaten):
    second = scores("second", 0.501, 0.601, 0.701)
    (section,) = board_of(ERM, scores("first", *first), second).sections
    assert section.rows[0].entry.name == "first"
    assert section.why_no_winner == (
        f"first is first, but does not beat {unbeaten}" if unbeaten else ""
    )


def test_a_sure_winner_behind_an_unsure_first_does_not_win():
    ranking = board_of(ERM, scores("first", 1, 0.4, 1), scores("sure", 0.6, 0.7, 0.8))
    assert ranking.sections[0].why_no_winner.endswith("does not beat chance")


@pytest.mark.parametrize(
    ("mean", "half", "verdict"),
    [
        (0.0001, 0.00001, "no clear difference"),
        (0.004, 0.001, "no clear difference"),
        (0.006, 0.001, "better"),
        (-0.006, 0.001, "worse"),
        (0.1, 0.2, "no clear difference"),
    ],
)
def test_a_verdict_needs_a_clear_interval_and_half_a_point(mean, half, verdict):
    assert verdict_of(Estimate(mean=mean, low=mean - half, high=mean + half)) == verdict


@pytest.mark.parametrize(
    ("tier", "erms", "gain"),
    [
        ("blind", [ERM, TUNED_ERM], 0.3),
        ("validated", [ERM, TUNED_ERM], 0.2),
        ("informed", [ERM, TUNED_ERM], 0.2),
        ("validated", [ERM], 0.3),
        ("blind", [scores("erm", 0.5, 0.6)], None),
        ("blind", [scores("erm", 0.5, 0.6, 0.7, data="b")], None),
        ("blind", [scores("erm", 0.5, 0.6, 0.7, package=None)], None),
        ("blind", [scores("erm", 0.5, 0.6, 0.7, tuning=ON_TEST_DATA)], None),
        ("blind", [scores("erm", 0.5, 0.6, 0.7, recipe=SPEC.recipe.replace(epochs=1))], None),
    ],
)
def test_the_reference_is_the_built_in_erm_on_the_same_data_and_seeds(tier, erms, gain):
    found = row_named(board_of(*erms, scores("ours", 0.9, 0.9, 0.9, tier=tier)), "ours").gain()
    assert (found and found.mean) == pytest.approx(gain)


def test_an_entry_with_fewer_seeds_is_unranked_and_paired_on_those():
    row = row_named(board_of(ERM, scores("short", 0.6, 0.8)), "short")
    assert row.reasons_unranked == ["too few seeds: 2 of 3"]
    assert row.gain().mean == pytest.approx(0.15)


def test_other_data_ranks_in_a_table_of_its_own():
    strayed = scores("strayed", 1, 1, 1, data="b", canonical=False)
    named = [section.data for section in board_of(strayed, ERM).sections]
    assert named == ["", "non-canonical data b0000000"]
    named = [section.data for section in board_of(scores("x", 1, 1, 1, data="b"), ERM).sections]
    assert named == ["data a0000000", "data b0000000"]


@pytest.mark.parametrize(
    ("other", "origins"),
    [
        (scores("erm", 0.5, 0.6, 0.7, origin="yours"), ["yours"]),
        (scores("erm", 0.5, 0.6, 0.7, 0.8, origin="yours"), ["yours"]),
        (scores("erm", 0.5, origin="yours"), ["submitted", "yours"]),
        (scores("erm", 0.5, 0.6, 0.7, origin="yours", code="d"), ["yours", "submitted"]),
        (
            scores("erm", 0.5, 0.6, 0.7, origin="yours", outdated="older code"),
            ["yours"],
        ),
        (scores("erm", 0.5, 0.6, 0.7, in_suite=True), ["submitted"]),
        (scores("erm", 0.5, 0.6, 0.7, authors="Others"), ["submitted", "submitted"]),
    ],
)
def test_the_same_runs_stand_once(other, origins):
    assert [row.entry.origin for row in board_of(ERM, other).rows] == origins


def on_both(name, toy, twin, **fields):
    fields |= {"in_suite": True}
    return scores(name, *toy, **fields), scores(name, *twin, spec=TWIN, **fields)


def test_a_suites_score_is_a_paired_t_test_on_the_mean_of_its_tasks():
    ours, theirs = np.random.default_rng(0).uniform(size=(2, 2, 3))
    ranking = board_of(*on_both("ours", *ours), *on_both("erm", *theirs), suite=[SPEC, TWIN])
    gain = row_named(ranking, "ours").gain()
    expected = ttest_rel(ours.mean(0), theirs.mean(0)).confidence_interval()
    assert (gain.low, gain.high) == pytest.approx(expected)


def test_erm_stands_in_where_a_method_cannot_run_and_is_never_the_best_there():
    erm = on_both("erm", (0.5, 0.5, 0.5), (0.9, 0.8, 0.7), tier="validated")
    fields = {"tier": "informed", "in_suite": True}
    grouped = scores("grouped", 0.6, 0.7, 0.8, **fields)
    partial = scores("partial", 1, 1, 1, uses=("ood_validation",), **fields)
    ranking = board_of(*erm, grouped, partial, suite=[SPEC, TWIN])
    row = row_named(ranking, "grouped")
    assert (row.erm_fallback_tasks, row.score().mean) == (["twin@1"], pytest.approx(0.75))
    assert row_named(ranking, "partial").reasons_unranked == ["not run on twin@1"]
    assert (names(ranking.sections[1].best()), ranking.sections[1].best("twin@1")) == (
        ["grouped"],
        [],
    )


def test_a_suites_row_is_one_method():
    tasks = (
        scores("m", 1, 1, 1, in_suite=True),
        scores("m", 1, 1, 1, in_suite=True, spec=TWIN, code="d"),
    )
    (row,) = board_of(*tasks, suite=[SPEC, TWIN]).rows
    assert row.reasons_unranked == ["other code on some datasets"]


def test_a_place_counts_namesakes_of_other_authors_but_no_older_self():
    def entry(level, **fields):
        return scores("dial", level, level, level, in_suite=True, **fields)

    rivals = entry(0.9, authors="A", code="a"), entry(0.95, code="older")
    ranking = board_of(
        entry(0.8, origin="yours"), *rivals, scores("erm", 0.5, 0.5, 0.5, in_suite=True)
    )
    result = suite_result(
        ranking, ranking.rows[0], sb.Suite(name="one", version=1, tasks=["toy@1"])
    )
    assert (result.place, result.rows, result.best_baseline) == (2, 3, "dial")


GROUP_METRICS = tuple(metric.model_copy(update={"groups": (0, 1)}) for metric in SPEC.metrics)
BY_GROUPS = SPEC.model_copy(update={"metrics": GROUP_METRICS})


@pytest.mark.parametrize(
    ("fields", "saw"),
    [
        ({}, "no side information"),
        ({"spec": BY_GROUPS}, "no side information"),
        ({"tier": "validated"}, "shifted validation data"),
        ({"tier": "validated", "spec": BY_GROUPS}, "shifted validation data, with group labels"),
        ({"tier": "informed", "spec": BY_GROUPS}, "group labels + shifted validation data"),
        ({"select": "ood_validation"}, "shifted validation data, with member selection"),
        ({"tuning": ON_TEST_DATA}, "test data"),
    ],
)
def test_a_result_says_all_that_it_saw(fields, saw):
    (row,) = board_of(scores("m", 1, 1, 1, **fields)).rows
    assert (str(row.entry.exposure), row.supervision.partition(";")[0]) == (saw, saw)


def test_the_interval_covers_the_truth_95_times_in_100():
    """Five tasks of unlike spread, whose seeds move both methods, and each other."""
    random, spreads = np.random.default_rng(0), np.array([[0.05], [0.03], [0.01], [0.005], [0.02]])
    suite = [SPEC.model_copy(update={"name": f"task{k}", "fixed": k == 4}) for k in range(5)]
    blank = [cells_of(scores("m", *[0] * 10, spec=spec))[0] for spec in suite]

    def row(table):
        cells = {}
        for cell, values in zip(blank, table, strict=True):
            cells[cell.entry.spec.id] = filled = replace(cell)
            by_seed = dict(zip(cell.runs, values, strict=True))
            vars(filled).update(data=cell.data, runs=cell.runs, values={"ood_accuracy": by_seed})
        return Row(suite, cells)

    covered = []
    for _ in range(2000):
        shared = 0.5 + spreads * (random.normal(size=10) + random.normal(size=(5, 10)))
        noise = random.normal(size=10) + random.normal(size=(5, 10))
        ours = row(shared + 0.02 + spreads * noise / 2)
        gap, score = (
            ours.minus(row(shared + spreads * random.normal(size=(5, 10)) / 2)),
            ours.score(),
        )
        covered.append([gap.low <= 0.02 <= gap.high, score.low <= 0.52 <= score.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.015)


def test_a_tuned_method_gets_the_tuned_erm_even_where_that_has_too_few_seeds():
    tuned = scores("erm", 0.7, 0.7, tier="validated"), scores("m", 0.6, 0.6, tier="validated")
    assert row_named(board_of(ERM, *tuned), "m").gain().mean == pytest.approx(-0.1)


def test_a_row_does_not_mix_a_files_versions_unmarked():
    submitted = scores("m", 1, 1, 1, source="source/m.py", package=None)
    edited = scores("m", 1, 1, 1, spec=TWIN, code="d", origin="yours")
    (row,) = board(joined([submitted, edited]).assign(owner=None), [SPEC, TWIN]).rows
    assert row.doubts == ["other code on some datasets"]


def test_a_searched_row_and_a_fixed_one_never_meet():
    searched_erm = scores("erm", 0.8, 0.8, 0.8, tier="validated", searched=True)
    blind_erm = scores("erm", 0.4, 0.4, 0.4, searched=True)
    ours = {
        "fixed": scores("fixed", 0.9, 0.9, 0.9, tier="validated"),
        "searched": scores("searched", 0.9, 0.9, 0.9, tier="validated", searched=True),
        "blind": scores("blind", 0.9, 0.9, 0.9, searched=True),
    }
    ranking = board_of(ERM, searched_erm, blind_erm, *ours.values())
    gains = [row_named(ranking, name).gain().mean for name in ours]
    assert gains == pytest.approx([0.3, 0.1, 0.5])
    assert [section.title for section in ranking.sections] == [
        *(
            "No group labels",
            "Group labels for validation",
            "No group labels, fixed hyperparameters",
            "Group labels for validation, fixed hyperparameters",
        )
    ]


def test_a_run_below_chance_counts_as_chance_and_is_shown_as_it_is():
    erm = scores("erm", 0.1, 0.1, 0.5, searched=True)
    row = row_named(board_of(erm, scores("m", 0.3, 0.4, 0.5, searched=True)), "m")
    assert (row.score("toy@1").mean, row.cells["toy@1"].below_chance) == (pytest.approx(0.4), 1)
    assert row.score().ranking.mean == pytest.approx((1 / 3 + 0.4 + 0.5) / 3)
    assert row.gain("toy@1").ranking.mean == pytest.approx((0.4 - 1 / 3) / 3)
    assert (row.score().mean, row.gain().mean) == pytest.approx((0.4, 0.5 / 3))


@pytest.mark.parametrize(
    ("tier", "uses", "best"),
    [
        ("blind", (), "blind"),
        ("validated", (), "validated"),
        ("informed", ("groups",), "groups"),
        ("informed", ("unlabeled_ood",), "unlabelled"),
        ("informed", ("ood_validation",), "unlabelled"),
        ("informed", ("groups", "ood_validation"), "both"),
    ],
)
def test_the_best_baseline_saw_no_more(tier, uses, best):
    def entry(name, level, tier="informed", **fields):
        return scores(name, level, level, level, tier=tier, searched=True, **fields)

    ranking = board_of(
        entry("ours", 0.5, tier, uses=uses),
        entry("blind", 0.6, "blind"),
        entry("validated", 0.7, "validated"),
        entry("unlabelled", 0.75, uses=("unlabeled_ood",)),
        entry("groups", 0.8),
        entry("both", 0.9, uses=("groups", "ood_validation")),
        scores("fixed", 1, 1, 1),
    )
    assert ranking.best_baseline(row_named(ranking, "ours")).entry.name == best


def test_the_cost_is_a_multiple_of_erms_on_the_same_machine():
    def taking(frame, seconds, **changes):
        runs = [run.model_copy(update={"seconds": seconds, **changes}) for run in frame.run]
        return frame.assign(run=runs)

    erm, (toy, twin) = on_both("erm", (1, 1), (1, 1)), on_both("m", (1, 1), (1, 1))
    ranking = board_of(*erm, taking(toy, 2), taking(twin, 8), suite=[SPEC, TWIN])
    assert row_named(ranking, "m").cost == pytest.approx(4)
    elsewhere = taking(twin, 8, environment=MACHINE.model_copy(update={"hardware": "Another"}))
    in_part = board_of(*erm, taking(toy, 2), elsewhere, suite=[SPEC, TWIN])
    assert row_named(in_part, "m").cost == pytest.approx(2)
    assert row_named(board_of(erm[1], elsewhere, suite=[TWIN]), "m").cost is None


def test_a_worst_group_at_chance_is_no_collapse_where_the_other_groups_are_learnt():
    worst = sb.Metric(name="ood_accuracy", description="Worst", splits=("ood",), groups=(0, 1))
    others = [metric for metric in SPEC.metrics if metric.name != worst.name]
    spec = SPEC.model_copy(update={"metrics": (worst, *others), "id_metric": None})
    (cell,) = cells_of(scores("erm", 1 / 3, 1 / 3, spec=spec))
    assert not cell.collapsed
    at_chance = cell.scores.assign(value=1 / 3)
    assert cells_of(at_chance)[0].collapsed


@pytest.mark.parametrize(("select", "gain"), [(None, 0.4), ("ood_validation", 0.1)])
def test_a_fine_tuned_row_meets_the_erm_whose_epoch_was_chosen_alike(select, gain):
    recipe = SPEC.recipe.replace(choose_epoch=True)
    spec = SPEC.model_copy(update={"recipe": recipe})
    frames = [
        scores("erm", 0.5, 0.5, 0.5, spec=spec, recipe=recipe),
        scores("erm", 0.8, 0.8, 0.8, spec=spec, recipe=recipe, select="ood_validation"),
        scores("mine", 0.9, 0.9, 0.9, spec=spec, recipe=recipe, select=select),
    ]
    assert row_named(board(joined(frames), [spec]), "mine").gain().mean == pytest.approx(gain)


def test_the_collages_ceiling_is_chosen_blind_since_its_worst_block_is_blank():
    entries = committed_scores(tasks_of(find_suite("core"))).entry
    blind = {e.spec.name: e.exposure.rule == "blind" for e in entries if e.is_shown_as_ceiling}
    assert blind["collages_2block"]
    assert not blind["utkface"]


def test_a_ceiling_takes_no_place_in_the_row_of_erm():
    tasks = tasks_of(find_suite("core"))
    ranked = board(committed_scores(tasks), tasks).ranked().rows
    erms = [row for row in ranked if row.entry.is_erm and row.entry.per_seed_searches]
    assert sorted(row.tier for row in erms) == ["blind", "validated"]


@pytest.mark.parametrize("counted_by", [("label",), ()])
def test_a_copy_with_other_bytes_gets_a_verdict_and_is_told_what_differed(counted_by):
    source = sb.Source(collection="waterbirds", split="all", classes=(0, 1), counted_by=counted_by)
    options = {"spec": SPEC.model_copy(update={"sources": {"photos": source}}), "searched": True}
    mine = {"data": "b", "origin": "yours", **options}
    frames = [scores("erm", 0.5, 0.51, 0.5, **options), scores("new", 0.7, 0.7, 0.71, **mine)]
    frames += [] if counted_by else [scores("erm", 0.6, 0.61, 0.6, **mine)]
    ranking = board_of(*frames, suite=[options["spec"]])
    result = suite_result(ranking, row_named(ranking, "new"), PAIR)
    (remark,) = result.tasks[SPEC.id].remarks
    assert (result.verdict, "but other bytes" in remark) == ("better", True)
    assert result.against_erm.mean == pytest.approx(0.2 if counted_by else 0.1)
