"""`shortbench benchmark`, and the board that its entries make."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.stats import ttest_rel

import frames
import shortbench as sb
from shortbench.data.features import FeatureInputs
from shortbench.data.inputs import PixelInputs
from shortbench.methods.seeds import derive
from shortbench.results.scores import joined
from shortbench.runs import job
from shortbench.submissions import loading
from toy import RANGED, SPEC, build, in_turn, register_pair

pytestmark = pytest.mark.slow

ROOT = Path("leaderboards")
GROUPED = RANGED.replace('"dial"', '"grouped"').replace(
    "    shape: A", '    uses = {"groups"}\n    shape: A'
)


@pytest.fixture(autouse=True)
def pair(monkeypatch):
    """Runs train in this process, which spares starting workers."""
    register_pair()
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)
    Path("dial.py").write_text(RANGED)


@pytest.fixture
def benchmark(cli):
    def run(method, *options, status=0):
        return cli("benchmark", "--suite", "pair", "--method", method, *options, status=status)

    return run


@pytest.fixture
def erm(benchmark, tmp_path_factory, monkeypatch):
    """ERM's entries, as if they had come with the package."""
    shipped = tmp_path_factory.getbasetemp() / "shipped"
    if not shipped.exists():
        for tier in ("blind", "validated"):
            benchmark(
                "erm", "--tier", tier, "--submit", "--leaderboards", shipped, "--out", "theirs"
            )
    monkeypatch.setattr(loading, "COMMITTED", shipped)
    return shipped


def with_line(line):
    return RANGED.replace(
        "        return sb.Predictor(", f"        {line}\n        return sb.Predictor("
    )


def scores(root, method, tier):
    """[tasks, seeds], straight from the files."""
    entries = [
        json.loads(f.read_text()) for f in sorted(root.glob(f"*/*/{method}-*/submission.json"))
    ]
    own = (entry for entry in entries if entry["in_suite"]["tier"] == tier)
    return np.array([[run["metrics"]["ood_accuracy"] for run in entry["runs"]] for entry in own])


def board(cli):
    cli("leaderboard")
    return {
        (row["method"], row["tier"]): row
        for row in json.loads((ROOT / "pair@1.json").read_text())["rows"]
        if row["method"] != "erm"
    }


def test_the_score_is_a_paired_t_test_on_the_tasks_mean(benchmark, erm, cli):
    output = benchmark("dial.py", "--submit", "--json")
    result = json.loads(output.out)
    assert [result[key] for key in ("suite", "method", "tier")] == ["pair@1", "dial", "validated"]
    ours, theirs = scores(ROOT, "dial", "validated"), scores(erm, "erm", "validated")
    assert [task["mean"] for task in result["tasks"].values()] == pytest.approx(ours.mean(1))
    assert list(result["tasks"]) == ["toy@1", "twin@1"]
    assert result["score"]["mean"] == pytest.approx(ours.mean())
    gap = result["against_erm"]
    assert (gap["low"], gap["high"]) == pytest.approx(
        ttest_rel(ours.mean(0), theirs.mean(0)).confidence_interval()
    )
    assert not Path("results/toy@1/erm").exists()
    assert output.err.startswith("To download: nothing.\n")

    assert f"pair@1, validated: dial has {100 * ours.mean():.1f} ±" in cli("verify").out
    row = board(cli)["dial", "validated"]
    assert row["score"] == pytest.approx(result["score"])
    assert row["against_erm"] == pytest.approx(gap)
    assert len(Image.open(ROOT / "pair@1.png").getcolors(2**24)) > 50
    cli("leaderboard", "--check")
    (ROOT / "pair@1.json").write_text(
        (ROOT / "pair@1.json").read_text().replace('"place": 1', '"place": 0')
    )
    assert "pair@1.json" in cli("leaderboard", "--check", status=1).err


PLAIN = """
import shortbench as sb

class Plain(sb.Method):
    def fit(self, task):
        model = task.new_model()
        sb.train(model, task)
        return sb.Predictor(model)
"""


@pytest.mark.parametrize("tier", ["blind", "validated"])
def test_erm_under_another_name_ties_with_erm(erm, tier):
    Path("plain.py").write_text(PLAIN)
    result = sb.benchmark("plain.py", "pair", tier=tier)
    assert dict(result.against_erm) == {"mean": 0, "low": 0, "high": 0}
    assert "These seeds cannot tell Plain from" in str(result)


def test_without_a_committed_erm_it_runs_too():
    result = sb.benchmark("dial.py:shape=9", "pair", tier="blind")
    mean = np.mean(
        [sb.evaluate("erm", t, data_seeds=3).summary["ood_accuracy"].mean for t in ("toy", "twin")]
    )
    assert result.against_erm.mean == pytest.approx(1 - mean)
    assert "dial:shape=9.0 beats ERM" in str(result)


def test_an_interrupted_benchmark_finishes_with_the_same_result(benchmark, erm):
    Path("dial.py").write_text(
        with_line("interrupt()")
        + """

def interrupt():
    with open("started", "a") as log:
        log.write(".")
        if log.tell() in (10, 28):
            raise KeyboardInterrupt
"""
    )
    for _ in range(2):
        benchmark("dial.py", status=130)
    resumed = benchmark("dial.py", "--json").out
    assert len(Path("started").read_text()) == 30 + 2
    assert benchmark("dial.py", "--json", "--out", "calm").out == resumed


def test_erm_stands_in_where_a_method_cannot_run(benchmark, erm, cli):
    Path("grouped.py").write_text(GROUPED)
    text = benchmark("grouped.py", "--submit").out
    assert "twin@1: it cannot run here, so ERM stands in." in text
    assert "in the informed tier" in text
    row = board(cli)["grouped", "informed"]
    tasks = [scores(ROOT, "grouped", "informed")[0], scores(erm, "erm", "validated")[1]]
    assert row["score"]["mean"] == pytest.approx(np.mean(tasks))
    assert [task["stand_in"] for task in row["tasks"].values()] == [False, True]
    page = (ROOT / "README.md").read_text("utf-8")
    assert all(
        words in page
        for words in ("### Informed", "ERM stands in", "|  | erm | **", "| Chance | 33.3 |")
    )


def test_a_run_that_fails_counts_at_chance(benchmark, erm, cli):
    Path("dial.py").write_text(
        with_line(f"assert task.seed != {derive(1, 0)}").replace("] = 0", "] = 9")
    )
    text = benchmark("dial.py", "--tier", "blind", "--submit").out
    assert text.count("1 of 3 runs failed, and count at chance") == 2
    assert scores(ROOT, "dial", "blind").tolist() == [[1, 1 / 3, 1]] * 2
    cli("verify")
    assert board(cli)["dial", "blind"]["tasks"]["toy@1"]["failed_runs"] == 1
    assert "1 of 3 runs failed" in (ROOT / "README.md").read_text("utf-8")


def test_a_method_that_always_fails_raises_and_a_lost_worker_is_no_result(erm, monkeypatch):
    Path("dial.py").write_text(with_line("1 / 0"))
    with pytest.raises(ZeroDivisionError):
        sb.benchmark("dial.py", "pair")

    def lose_one(jobs, _):
        yield jobs[0], job.record_loss(jobs[0], "It was killed.")
        yield from in_turn(jobs[1:], _)

    monkeypatch.setattr("shortbench.runs.workers._in_workers", lose_one)
    with pytest.raises(sb.ShortbenchError, match="It was killed"):
        sb.benchmark("erm", "pair", tier="blind", jobs=2)


def test_some_tasks_give_an_unranked_score_and_add_up_to_a_row(benchmark, erm, cli):
    result = json.loads(benchmark("dial.py", "--dataset", "twin", "--submit", "--json").out)
    assert (list(result["tasks"]), result["place"]) == (["twin@1"], None)
    assert result["against_erm"] == result["tasks"]["twin@1"]["against_erm"] is not None
    assert board(cli) == {}
    assert "without toy@1" in (ROOT / "pair@1.md").read_text("utf-8").replace("&#64;", "@")
    benchmark("dial.py", "--dataset", "toy@1", "--submit")
    assert list(board(cli)) == [("dial", "validated")]
    Path("dial.py").write_text(RANGED + "EDITED = True")
    benchmark("dial.py", "--dataset", "toy", "--submit")
    assert board(cli) == {}
    assert "other code on some tasks" in (ROOT / "pair@1.md").read_text("utf-8")


def swap_choice(entry):
    trials = entry["search"]["trials"]
    min(trials, key=lambda trial: trial["score"])["score"] = 1.5


TAMPERING = {
    "has 13 trials": lambda s: s["search"]["trials"].append(s["search"]["trials"][1]),
    "has 11 trials": lambda s: s["search"]["trials"].pop(),
    "Trial 12 of its search is not at": lambda s: s["search"]["trials"][11]["settings"].update(
        {"method.shape": 0.123}
    ),
    "not the task's rate and decay": lambda s: s["search"]["space"][0].update(values=[0.01, 0.02]),
    "whose best trial is number": swap_choice,
    "It is not the choice": lambda s: s["method"]["hyperparameters"].update(shape=9),
    "not the choice of its search": lambda s: s["recipe"].update(learning_rate=0.07),
    "chose by val_accuracy": lambda s: s["search"].update(metric="val_accuracy"),
    "other code": lambda s: s["search"].update(code="0" * 64),
    "needs the standard search": lambda s: s.update(search=None),
    "leaves out its search": lambda s: s["tuning"].update(trials=0, on="nothing"),
    "says otherwise": lambda s: s["in_suite"].update(tier="blind"),
    "counts at chance": lambda s: s["runs"][0].update(failed=True),
}


def test_an_entry_with_another_search_does_not_rank(benchmark, erm, cli):
    benchmark("dial.py", "--submit")
    (file,) = ROOT.glob("submissions/toy@1/*/submission.json")
    sound = file.read_text()
    for cause, tamper in TAMPERING.items():
        entry = json.loads(sound)
        tamper(entry)
        file.write_text(json.dumps(entry))
        assert cause in cli("verify", status=1).out
        assert board(cli) == {}
        assert not (ROOT / "toy@1.md").exists()
    file.write_text(sound)
    assert len(board(cli)) == 1


def test_a_method_is_in_both_tiers_until_it_takes_its_defaults_from_the_search(benchmark, erm, cli):
    choice = json.loads(benchmark("dial.py", "--submit", "--json").out)["tasks"]["toy@1"]["choice"]
    benchmark("dial.py", "--submit", "--tier", "blind")
    assert board(cli).keys() == {("dial", "blind"), ("dial", "validated")}
    Path("dial.py").write_text(RANGED.replace("] = 0", f"] = {choice['method.shape'] + 0.01}"))
    assert "cannot be blind" in benchmark("dial.py", "--tier", "blind", status=2).err
    benchmark("dial.py", "--submit")
    assert len(list(ROOT.glob("submissions/toy@1/*"))) == 2
    assert "24 further trials" in board(cli)["dial", "validated"]["saw"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (GROUPED, ("--tier", "blind"), "uses groups, so it cannot be blind"),
        (
            RANGED.replace(
                "    shape: A", '    tuned_on = {"twin": "ood_validation"}\n    shape: A'
            ),
            ("--tier", "blind"),
            "tuned for twin@1 on ood_validation",
        ),
        (RANGED, ("--tier", "blind", "--tuned-on", "validation"), "cannot be blind"),
        (RANGED, ("--tuned-on", "tset"), "Did you mean 'test'?"),
        (RANGED, ("--tier", "informed"), "Choices: blind, validated"),
        (RANGED, ("--dataset", "toys"), "Did you mean 'toy@1'?"),
        (RANGED, ("--suite", "pear"), "Did you mean 'pair'?"),
        (RANGED, ("--authors", "A lab"), "Add --submit"),
        (GROUPED, ("--dataset", "twin"), "needs group labels"),
    ],
    ids=range(9),
)
def test_a_mistake_is_refused_before_anything_runs(benchmark, source, options, message):
    Path("dial.py").write_text(source)
    assert message in benchmark("dial.py", *options, status=2).err
    assert not Path("results").exists()


def test_what_is_set_by_hand_is_declared_and_shown(benchmark, erm, cli):
    assert "--tuned-on" in benchmark("dial.py:shape=9", "--submit", status=2).err
    benchmark("dial.py:shape=9", "--submit", "--tuned-on", "validation")
    row = board(cli)["dial", "validated"]
    assert (row["variant"], "tuned by hand" in row["saw"]) == ("dial:shape=9.0", True)
    for declared in ("test", "nothing"):
        benchmark("dial.py:shape=9", "--submit", "--tuned-on", declared)
        assert board(cli) == {}


def test_a_dry_run_counts_and_stores_nothing(benchmark, erm):
    assert "30 runs: 0 done, 30 to do.\nExpected: about" in benchmark("dial.py", "--dry-run").out
    assert not Path("results").exists()


def test_a_dry_run_names_its_downloads_and_makes_none(cli, cache, monkeypatch):
    monkeypatch.setattr("shortbench.protocol.dry_run.has_weights", lambda _: False)
    plan = json.loads(cli("benchmark", "--method", "erm", "--dry-run", "--json").out)
    assert plan["downloads"] == [
        *("ylecun/mnist", "uoft-cs/cifar10", "grodino/waterbirds"),
        "the weights of resnet50.a1_in1k",
    ]
    assert (plan["runs"], plan["features"], cache.exists()) == (110, 11_788, False)


def test_the_verdict_names_the_best_baseline_and_the_place(benchmark, erm, cli):
    shutil.copytree(erm, ROOT)
    Path("best.py").write_text(RANGED.replace('"dial"', '"best"').replace("] = 0", "] = 9"))
    benchmark("best.py", "--tier", "blind", "--submit")
    text = benchmark("dial.py", "--tier", "blind").out
    assert "dial is worse than the tier's best baseline, best: -" in text
    assert "It would take place 3 of 3 in the blind tier." in text
    cli("submit", "--method", "erm", "--dataset", "twin", "--set", "dataset.noise=1")
    board(cli)
    blind, validated = (ROOT / "README.md").read_text("utf-8").split("### Validated")
    assert ("no winner" in blind, "does not clearly beat" in validated) == (False, True)
    assert "| Ceiling<br>" in blind


def test_the_table_has_own_rows_beside_submitted_ones(benchmark, erm, cli):
    def rows(*methods):
        text = cli("table", "--suite", "pair", *methods, "--format", "csv").out
        return list(csv.DictReader(io.StringIO(text)))

    result = sb.benchmark("dial.py", "pair")
    assert [(r["method"], r["tier"], r["origin"]) for r in rows()] == [
        ("erm", "blind", "submitted"),
        ("dial", "validated", "yours"),
        ("erm", "validated", "submitted"),
    ]
    (row,) = rows("dial.py")
    assert float(row["against_erm_low"]) == pytest.approx(result.against_erm.low)
    assert float(row["twin@1"]) == pytest.approx(result.tasks["twin@1"].mean)
    assert r"\toprule" in cli("table", "--suite", "pair", "--format", "latex").out
    benchmark("dial.py", "--submit")
    assert len(rows("dial")) == 1
    Path("dial.py").write_text(RANGED + "EDITED = True")
    assert [row["origin"] for row in rows("dial")] == ["yours, older code"]


def test_compare_takes_many_methods_and_a_committed_baselines_runs(erm, cli):
    command = ("compare", "dial.py:shape=9", "dial.py", "erm", "--dataset", "toy")
    borrowed = json.loads(cli(*command, "--json").out)
    assert not Path("results/toy@1/erm").exists()
    trained = json.loads(cli(*command, "--json", "--force").out)
    assert Path("results/toy@1/erm").exists()
    assert borrowed["against"] == trained["against"]
    assert borrowed["against"][0] != borrowed["against"][1]
    assert cli(*command).out.count("dial.py:shape=9 beats") == 2
    for other in (("--data-seeds", 4), ("--set", "recipe.epochs=1"), ("--set", "dataset.noise=9")):
        assert (
            "committed entry"
            not in cli("compare", "dial.py", "--dataset", "toy", *other, "--out", "new").err
        )


def test_a_plugin_can_register_a_suite(cli, tmp_path, monkeypatch):
    info = tmp_path / "more-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: more\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[shortbench.suites]\nsingle = more\n")
    suite = 'sb.Suite(name="single", version=2, tasks=["toy@1"])'
    Path("more.py").write_text(f"import shortbench as sb\nsb.register_suite({suite})")
    monkeypatch.syspath_prepend(tmp_path)
    assert "single  toy@1" in cli("list", "suites").out
    assert sb.benchmark("dial.py", "single", tier="blind").suite == "single@2"
    with pytest.raises(ValueError, match="names its version"):
        sb.Suite(name="loose", version=1, tasks=["toy"])


def test_a_declaration_passes_between_submit_and_benchmark(benchmark, erm, cli):
    submit = ("submit", "--method", "dial.py", "--dataset")
    cli(*submit, "toy", "--tuned-on", "test")
    assert "tuned on test data" in cli("table", "dial", "--dataset", "toy").out
    assert "not be ranked: tuned on test data" in benchmark("dial.py", "--submit", "--out", "b").out
    benchmark("dial.py", "--submit", "--tuned-on", "test", "--authors", "Me")
    assert "not be ranked: tuned on test data" in benchmark("dial.py").out
    plan = cli(*submit, "twin", "--authors", "Me", "--out", "c", "--dry-run").out
    assert "stand apart (tuned on test data)" in plan


def test_a_rows_place_counts_erm_and_other_authors_namesakes(benchmark, erm, cli):
    assert (
        "place 2 of 2" in benchmark("dial.py", "--tier", "blind", "--submit", "--authors", "A").out
    )
    Path("dial.py").write_text(RANGED.replace("] = 0", "] = 9"))
    assert (
        "place 1 of 3" in benchmark("dial.py", "--tier", "blind", "--submit", "--authors", "B").out
    )
    cli("submit", "--method", "dial.py", "--dataset", "toy", "--authors", "B")
    cli("leaderboard")
    rows = json.loads((ROOT / "pair@1.json").read_text())["rows"]
    assert [(row["place"], row["rows"]) for row in rows] == [(1, 3), (2, 3), (3, 3), (1, 1)]
    assert "| 2 | erm |" in (ROOT / "pair@1.md").read_text("utf-8").replace(" ≈", "")
    assert (ROOT / "toy@1.md").read_text("utf-8").count("[dial]") == 2


def test_training_seeds_on_the_same_data_count_once_and_a_variant_has_one_name(cli):
    other = SPEC.recipe.replace(loss="mse")
    changes = {"name": "twice", "train_seeds": 2, "recipe": other}
    sb.register_dataset(SPEC.model_copy(update=changes))(build)
    sb.register_suite(sb.Suite(name="mixed", version=1, tasks=("toy@1", "twice@1")))
    alone = sb.benchmark("erm:loss=mse", "mixed", tier="blind", datasets=["twice"])
    assert dict(alone.score) == pytest.approx(
        {k: getattr(alone.tasks["twice@1"], k) for k in dict(alone.score)}
    )
    sb.benchmark("erm:loss=mse", "mixed", tier="blind", datasets=["toy"])
    (row,) = csv.DictReader(
        io.StringIO(cli("table", "--suite", "mixed", "erm:loss=mse", "--format", "csv").out)
    )
    assert (row["method"], row["origin"]) == ("erm:loss=mse", "yours, set by hand")


def test_a_method_that_reads_pixels_is_told_to_declare_it(monkeypatch):
    monkeypatch.setattr(PixelInputs, "images", FeatureInputs.images)
    Path("dial.py").write_text(with_line("task.train.images"))
    with pytest.raises(sb.ShortbenchError, match="needs_pixels = True"):
        sb.benchmark("dial.py", "pair", tier="blind")


def test_a_value_that_is_held_at_its_default_is_another_entry(benchmark, erm, cli):
    benchmark("dial.py", "--submit")
    held = json.loads(benchmark("dial.py:shape=0", "--submit", "--json").out)
    assert (held["variant"], "shape set by hand" in held["saw"]) == ("dial:shape=0.0", True)
    assert len(list(ROOT.glob("submissions/toy@1/*"))) == 2
    cli("verify")
    table = cli("table", "dial", "--suite", "pair", "--format", "csv").out
    assert [row["method"] for row in csv.DictReader(io.StringIO(table))] == [
        "dial",
        "dial:shape=0.0",
    ]


def test_on_one_task_the_best_baseline_is_the_best_there(erm, monkeypatch):
    """`wide` is the better on the suite, and `narrow` on the task that is asked for."""
    seeds = {seed: sb.get_dataset("toy", seed).fingerprint for seed in range(3)}
    rivals = joined(
        frames.scores(name, *[value] * 3, spec=spec, in_suite=True)
        for name, values in {"wide": (0.98, 0.98), "narrow": (1, 0.1)}.items()
        for spec, value in zip((SPEC, frames.TWIN), values, strict=True)
    )
    rivals["data"] = rivals.data_seed.map(seeds)
    scores_in = loading.scores_in
    monkeypatch.setattr(loading, "scores_in", lambda folders: joined([scores_in(folders), rivals]))
    assert sb.benchmark("dial.py", "pair", tier="blind").best_baseline == "wide"
    assert sb.benchmark("dial.py", "pair", tier="blind", datasets=["toy"]).best_baseline == "narrow"
