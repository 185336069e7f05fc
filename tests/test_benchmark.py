"""`shortbench benchmark`, and the board that its entries make."""

import csv
import io
import itertools
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.stats import ttest_rel

import frames
import shortbench as sb
from shortbench.data.kinds.images import PixelInputs
from shortbench.data.preparing.features import FeatureInputs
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
        benchmark("erm", "--submit", "--leaderboards", shipped, "--out", "theirs")
    monkeypatch.setattr(loading, "COMMITTED", shipped)
    return shipped


def with_line(line):
    return RANGED.replace(
        "        return sb.Predictor(", f"        {line}\n        return sb.Predictor("
    )


def scores(root, method, tier):
    """[tasks, seeds], straight from the files, and no lower than the commonest class's share."""
    entries = [
        json.loads(f.read_text()) for f in sorted(root.glob(f"*/*/{method}-*/submission.json"))
    ]
    own = (entry for entry in entries if entry["in_suite"]["tier"] == tier)
    plain = [[run["metrics"]["ood_accuracy"] for run in entry["runs"]] for entry in own]
    tests = (sb.get_dataset("toy", seed).split("ood") for seed in range(3))
    return np.maximum(plain, [int(test.labels.bincount().max()) / 60 for test in tests])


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
    assert len({choice["method.shape"] for choice in result["tasks"]["toy@1"]["choices"]}) == 3
    assert list(result["tasks"]) == ["toy@1", "twin@1"]
    assert result["score"]["mean"] == pytest.approx(ours.mean())
    gap = result["against_erm"]
    assert (gap["low"], gap["high"]) == pytest.approx(
        ttest_rel(ours.mean(0), theirs.mean(0)).confidence_interval()
    )
    assert output.err.startswith("To download: nothing.\n")

    assert f"pair@1, validated: dial has {100 * ours.mean():.1f} ±" in cli("verify").out
    row = board(cli)["dial", "validated"]
    for name, part in itertools.product(("score", "against_erm"), ("mean", "low", "high")):
        assert row[name][part] == pytest.approx(result[name][part])
    assert len(Image.open(ROOT / "pair@1.png").getcolors(2**24)) > 50
    cli("leaderboard", "--check")
    (ROOT / "pair@1.json").write_text(
        (ROOT / "pair@1.json").read_text().replace('"place": 1', '"place": 0')
    )
    assert "pair@1.json" in cli("leaderboard", "--check", status=1).err


def test_without_a_committed_erm_it_runs_too():
    result = sb.benchmark("dial.py:shape=9", "pair")
    erm = sb.load_results().query("method == 'erm' and tier == 'validated'")
    assert len(erm) == 6
    assert result.against_erm.mean == pytest.approx(1 - erm.ood_accuracy.mean())
    assert "dial:shape=9.0 beats tuned ERM on the suite: +" in str(result)


def test_several_methods_give_one_table_against_one_erm(benchmark, erm):
    variants = "dial.py:shape=9", "--method", "dial.py:shape=0"
    found = json.loads(benchmark(*variants, "--json").out)
    full, without = found["results"]
    assert without["against_erm"] == json.loads(benchmark(variants[2], "--json").out)["against_erm"]
    gap = without["score"]["mean"] - full["score"]["mean"]
    assert found["against_first"][1]["mean"] == pytest.approx(gap)
    assert "dial:shape=0.0 is worse than dial:shape=9.0: -" in benchmark(*variants).out


def test_other_settings_or_seeds_are_not_ranked_and_get_an_erm_of_their_own(benchmark, erm):
    text = benchmark("dial.py", "--seeds", 2).out
    assert "gets no rank on the leaderboard: too few seeds" in text
    assert not Path("results/toy@1/erm").exists()
    text = benchmark("dial.py", "--dataset", "toy", "--set", "recipe.epochs=1").out
    assert "not run on twin@1; off the protocol: recipe.epochs=1" in text
    erms = sb.load_results().query("method == 'erm'")
    assert erms["recipe.epochs"].tolist() == [1] * 6


def test_it_takes_a_dataset_from_memory(cli):
    random = np.random.RandomState(0)
    labels, places = random.randint(2, size=(2, 400))
    inputs = np.stack([labels, places], 1) + random.normal(0, 0.3, (400, 2))
    roles = np.resize(["train", "val", "ood_val", "test"], 400)
    data = sb.make_dataset("mine", inputs, labels, attributes={"place": places}, split=roles)
    result = sb.benchmark("group_balanced", datasets=[data], seeds=2)
    assert (result.place, result.erm, result.score.mean > 0.8) == (None, "tuned ERM", True)
    rows = cli("table", "--dataset", "mine", "--format", "csv").out
    tiers = [(row["method"], row["tier"]) for row in csv.DictReader(io.StringIO(rows))]
    assert tiers == [("erm", "blind"), ("erm", "validated"), ("group_balanced", "informed")]


def test_it_names_a_range_that_needs_widening_and_trials_that_fail(benchmark, erm):
    Path("dial.py").write_text(RANGED.replace("Uniform(0, 1.6)", "Uniform(0, 1.1)"))
    advice = (
        "3 of 3 selected values of method.shape lie near the top of its range (0 to 1.1). Widen it."
    )
    assert advice in benchmark("dial.py", "--dataset", "toy").out
    Path("dial.py").write_text(with_line("assert self.shape < 0.96"))
    assert (
        "6 of 18 trials failed or collapsed to one class"
        in benchmark("dial.py", "--dataset", "toy").out
    )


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
    assert len(Path("started").read_text()) == 36 + 2
    assert benchmark("dial.py", "--json", "--out", "calm").out == resumed


def test_erm_stands_in_where_a_method_cannot_run(benchmark, erm, cli):
    Path("grouped.py").write_text(GROUPED)
    text = benchmark("grouped.py", "--submit").out
    assert "twin@1: it cannot run here, so ERM's score is used." in text
    assert "in the informed tier" in text
    row = board(cli)["grouped", "informed"]
    tasks = [scores(ROOT, "grouped", "informed")[0], scores(erm, "erm", "validated")[1]]
    assert row["score"]["mean"] == pytest.approx(np.mean(tasks))
    assert [task["stand_in"] for task in row["tasks"].values()] == [False, True]
    page = (ROOT / "pair@1.md").read_text("utf-8")
    for words in (
        "### Group labels or shifted data for training",
        "ERM's score is used",
        "|  | [erm](",
        "| Chance | 33.3 |",
    ):
        assert words in page.replace("&#39;", "'")


def test_a_run_that_fails_counts_at_chance(benchmark, erm, cli):
    Path("dial.py").write_text(
        with_line(f"assert task.seed != {derive(1, 0)}").replace("] = 0", "] = 9")
    )
    text = benchmark("dial.py", "--tier", "blind", "--submit").out
    assert text.count("1 of 3 runs failed, and count at chance") == 2
    cli("verify")
    task = board(cli)["dial", "blind"]["tasks"]["toy@1"]
    assert (task["failed_runs"], task["mean"]) == (1, pytest.approx((1 + 1 / 3 + 1) / 3))
    assert "‡77.8" in (ROOT / "pair@1.md").read_text("utf-8")
    assert "1 of 3 runs failed" in next(ROOT.glob("pair@1/dial-*")).read_text("utf-8")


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
    assert "not run on toy@1" in (ROOT / "pair@1.md").read_text("utf-8").replace("&#64;", "@")
    benchmark("dial.py", "--dataset", "toy@1", "--submit")
    assert list(board(cli)) == [("dial", "blind"), ("dial", "validated")]
    Path("dial.py").write_text(RANGED + "EDITED = True")
    benchmark("dial.py", "--dataset", "toy", "--submit")
    assert board(cli) == {}
    assert "other code on some datasets" in (ROOT / "pair@1.md").read_text("utf-8")


def second_seed(entry):
    return entry["searches"]["by_seed"][1]


def swap_choice(entry):
    min(second_seed(entry)["trials"], key=lambda trial: trial["score"])["score"] = 1.5


TAMPERING = {
    "5 of its 6 trials": lambda s: second_seed(s).update(
        chosen=0, trials=second_seed(s)["trials"][:5]
    ),
    "Seed 1: trial 6 is not at the point": lambda s: second_seed(s)["trials"][5]["settings"].update(
        {"method.shape": 0.123}
    ),
    "one search for each seed": lambda s: s["searches"]["by_seed"].reverse(),
    "not the dataset's learning rate": lambda s: s["searches"]["space"][0].update(
        values=[0.1, 0.2]
    ),
    "Seed 1: its scores choose": swap_choice,
    "is not what it has set": lambda s: s["method"].update(changed=["shape"]),
    "chose by val_accuracy": lambda s: s["searches"].update(metric="val_accuracy"),
    "and not by val_worst_class_accuracy": lambda s: s["searches"].update(rule="blind"),
    "It is in the tier blind": lambda s: s.update(searches=None),
    "says otherwise": lambda s: s["in_suite"].update(tier="blind"),
    "counts at chance": lambda s: s["runs"][0].update(failed=True),
    "gives as chance": lambda s: s["runs"][0].update(floor=0.99),
    "but the predictions give": lambda s: s["runs"][0]["metrics"].update(ood_accuracy=0.123),
}


def test_an_entry_with_another_search_does_not_rank(benchmark, erm, cli):
    benchmark("dial.py", "--submit", "--tier", "validated")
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
    assert board(cli).keys() == {("dial", "blind"), ("dial", "validated")}
    Path("dial.py").write_text(RANGED.replace("] = 0", f"] = {choice['method.shape'] + 0.01}"))
    assert "cannot be blind" in benchmark("dial.py", "--tier", "blind", status=2).err
    benchmark("dial.py", "--submit")
    assert len(list(ROOT.glob("submissions/toy@1/*"))) == 2
    assert "12 trials in earlier searches" in board(cli)["dial", "validated"]["saw"]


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
        (RANGED, ("--tier", "blind", "--tuned-on", "ood_validation"), "cannot be blind"),
        (RANGED, ("--method", "dial.py"), "go by the name dial"),
        (RANGED, ("--method", "erm", "--set", "method.shape=1"), "could mean any"),
        (RANGED, ("--set", "recipe.learning_rate=1"), "The search chooses"),
        (RANGED, ("--seeds", "4", "--submit"), "at most 3"),
        (RANGED, ("--seeds", "9999"), "20,000"),
        (RANGED, ("--tuned-on", "tset"), "Did you mean 'test'?"),
        (RANGED, ("--tier", "informed"), "Choices: blind, validated"),
        (RANGED, ("--dataset", "toys"), "Did you mean 'toy'?"),
        (RANGED, ("--suite", "pear"), "Did you mean 'pair'?"),
        (RANGED, ("--authors", "A lab"), "Add --submit"),
        (GROUPED, ("--dataset", "twin"), "needs group labels"),
    ],
    ids=range(14),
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
    assert "36 runs: 0 done, 36 to do.\nExpected: about" in benchmark("dial.py", "--dry-run").out
    assert not Path("results").exists()


def test_a_dry_run_names_its_downloads_and_makes_none(cli, cache, monkeypatch):
    monkeypatch.setattr("shortbench.protocol.needs.has_weights", lambda _: False)
    plan = json.loads(cli("benchmark", "--method", "erm", "--dry-run", "--json").out)
    assert {"ylecun/mnist", "grodino/waterbirds (about 490 MB)"} < set(plan["downloads"])
    assert sum(name.startswith("the weights of") for name in plan["downloads"]) == 3
    assert (plan["runs"], plan["features"] > 11_788, cache.exists()) == (360, True, False)


def test_a_dry_run_names_the_download_and_the_features_of_bar(cli, cache, monkeypatch):
    monkeypatch.setattr("shortbench.protocol.needs.has_weights", lambda _: True)
    sb.register_suite(sb.Suite(name="actions", version=1, tasks=("bar@1",)))
    plan = cli("benchmark", "--method", "erm", "--suite", "actions", "--dry-run").out
    assert "To download: https://github.com/alinlab/BAR/" in plan
    assert "Features to compute and cache: 2,595 examples" in plan


def test_the_verdict_names_the_best_baseline_and_the_place(benchmark, erm, cli):
    shutil.copytree(erm, ROOT)
    Path("best.py").write_text(RANGED.replace('"dial"', '"best"').replace("] = 0", "] = 9"))
    benchmark("best.py", "--tier", "blind", "--submit")
    text = benchmark("dial.py", "--tier", "blind").out
    assert "is `best`, with a ranking score of 100.0.\ndial is worse than best: -" in text
    assert "would rank 3 of 3 in the blind tier." in text
    assert "the same or less supervision is `best`" in benchmark("dial.py").out
    benchmark("erm", "--dataset", "twin", "--set", "dataset.noise=1", "--submit")
    board(cli)
    blind, validated = (
        (ROOT / "README.md").read_text("utf-8").split("### Group labels for validation")
    )
    assert ("no winner" in blind, "no winner" in validated) == (False, True)
    assert "| ERM with no shortcut |" in (ROOT / "pair@1.md").read_text("utf-8")


def test_the_table_has_own_rows_beside_submitted_ones(benchmark, erm, cli):
    def rows(*methods):
        text = cli("table", "--suite", "pair", *methods, "--format", "csv").out
        return list(csv.DictReader(io.StringIO(text)))

    result = sb.benchmark("dial.py", "pair", tier="validated")
    assert [(r["method"], r["tier"], r["origin"]) for r in rows()] == [
        ("erm", "blind", "submitted"),
        ("dial", "validated", "yours"),
        ("erm", "validated", "submitted"),
    ]
    (row,) = rows("dial.py")
    assert float(row["against_erm_low"]) == pytest.approx(result.against_erm.low)
    assert float(row["twin@1"]) == pytest.approx(result.tasks["twin@1"].mean)
    assert r"\toprule" in cli("table", "--suite", "pair", "--format", "latex").out
    benchmark("dial.py", "--submit", "--tier", "validated")
    assert len(rows("dial")) == 1
    Path("dial.py").write_text(RANGED + "EDITED = True")
    assert [row["origin"] for row in rows("dial")] == ["yours, older code"]


def test_compare_takes_many_methods_and_a_committed_baselines_runs(cli, monkeypatch):
    cli("submit", "--method", "erm", "--dataset", "toy", "--leaderboards", "shipped", "--out", "a")
    monkeypatch.setattr(loading, "COMMITTED", Path("shipped"))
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
    assert (
        "on the leaderboard: tuned on test data"
        in benchmark("dial.py", "--submit", "--out", "b").out
    )
    benchmark("dial.py", "--submit", "--tuned-on", "test", "--authors", "Me")
    assert "on the leaderboard: tuned on test data" in benchmark("dial.py").out
    plan = cli(*submit, "twin", "--authors", "Me", "--out", "c", "--dry-run").out
    assert "stand apart (tuned on test data)" in plan


def test_a_rows_place_counts_erm_and_other_authors_namesakes(benchmark, erm, cli):
    assert (
        "rank 2 of 2" in benchmark("dial.py", "--tier", "blind", "--submit", "--authors", "A").out
    )
    Path("dial.py").write_text(RANGED.replace("] = 0", "] = 9"))
    assert (
        "rank 1 of 3" in benchmark("dial.py", "--tier", "blind", "--submit", "--authors", "B").out
    )
    cli("submit", "--method", "dial.py", "--dataset", "toy", "--authors", "B")
    cli("leaderboard")
    rows = json.loads((ROOT / "pair@1.json").read_text())["rows"]
    assert [(row["place"], row["rows"]) for row in rows] == [(1, 3), (2, 3), (3, 3), (1, 1)]
    assert re.search(r"\| 2\S*\s?≈? \| \[erm\]", (ROOT / "pair@1.md").read_text("utf-8"))
    assert (ROOT / "toy@1.md").read_text("utf-8").count("[dial]") == 3


def test_each_data_seed_trains_once_and_a_variant_has_one_name(cli):
    other = SPEC.recipe.replace(loss="mse")
    changes = {"name": "twice", "train_seeds": 2, "recipe": other}
    sb.register_dataset(SPEC.model_copy(update=changes))(build)
    sb.register_suite(sb.Suite(name="mixed", version=1, tasks=("toy@1", "twice@1")))
    options = {"tier": "blind", "tuned_on": "nothing"}
    alone = sb.benchmark("erm:loss=mse", "mixed", datasets=["twice"], **options)
    assert len(alone.tasks["twice@1"].choices) == 3
    sb.benchmark("erm:loss=mse", "mixed", datasets=["toy"], **options)
    table = cli("table", "--suite", "mixed", "--format", "csv").out
    rows = [(row["method"], row["origin"]) for row in csv.DictReader(io.StringIO(table))]
    assert sorted(rows) == [("erm", "yours")] * 2 + [("erm:loss=mse", "yours")]


def test_a_method_that_reads_pixels_is_told_to_declare_it(monkeypatch):
    monkeypatch.setattr(PixelInputs, "images", FeatureInputs.images)
    Path("dial.py").write_text(with_line("task.train.images"))
    with pytest.raises(sb.ShortbenchError, match="needs_pixels = True"):
        sb.benchmark("dial.py", "pair", tier="blind")


def test_a_value_that_is_held_at_its_default_is_another_entry(benchmark, erm, cli):
    benchmark("dial.py", "--submit", "--tier", "validated")
    held = json.loads(benchmark("dial.py:shape=0", "--submit", "--tier", "validated", "--json").out)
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
        frames.scores(name, *[value] * 3, spec=spec, searched=True)
        for name, values in {"wide": (0.98, 0.98), "narrow": (1, 0.1)}.items()
        for spec, value in zip((SPEC, frames.TWIN), values, strict=True)
    )
    rivals["data"] = rivals.data_seed.map(seeds)
    scores_in = loading.scores_in
    monkeypatch.setattr(loading, "scores_in", lambda folders: joined([scores_in(folders), rivals]))
    assert sb.benchmark("dial.py", "pair", tier="blind").best_baseline == "wide"
    assert sb.benchmark("dial.py", "pair", tier="blind", datasets=["toy"]).best_baseline == "narrow"


def cost_of_dial(cli):
    cli("leaderboard")
    validated = (ROOT / "pair@1.md").read_text().split("# Group labels for validation")[1]
    return re.search(r"\[dial\].* (\S+) \|$", validated, re.MULTILINE)[1]


def test_a_submitters_cost_is_against_erm_on_their_own_machine(benchmark, erm, cli, monkeypatch):
    monkeypatch.setattr("shortbench.runs.devices.processor", lambda: "Another")
    benchmark("dial.py")
    assert not Path("results/toy@1/erm").exists()
    assert "42 runs: 36 done, 6 to do." in benchmark("dial.py", "--submit", "--dry-run").out
    assert "42 runs: 36 done, 6 to do." in benchmark("dial.py", "--submit").err

    def median_time(runs):
        return np.median([run["seconds"] for run in runs])

    ratios = []
    for task in ("toy@1", "twin@1"):
        erms = [json.loads(f.read_text()) for f in Path().glob(f"results/{task}/erm/*/record.json")]
        ours = [json.loads(f.read_text()) for f in ROOT.glob(f"*/{task}/dial-*/submission.json")]
        (validated,) = (entry for entry in ours if entry["in_suite"]["tier"] == "validated")
        ratios.append(median_time(validated["runs"]) / median_time(erms))
    assert cost_of_dial(cli) == f"{np.prod(ratios) ** 0.5:.1f}×"


def test_erm_is_no_measure_of_runs_from_another_machine(benchmark, erm, cli, monkeypatch):
    monkeypatch.setattr("shortbench.runs.devices.processor", lambda: "Another")
    benchmark("dial.py")
    monkeypatch.setattr("shortbench.runs.devices.processor", lambda: "A third")
    benchmark("dial.py", "--submit")
    assert cost_of_dial(cli) == "?"


def test_a_dry_run_counts_just_the_features_and_the_runs_that_are_left(cli, cache):
    Path("net.py").write_text("import torch\nbackbone = torch.nn.Flatten()")
    frozen = ("--set", "recipe.backbone=net.py", "--set", "recipe.input_size=8")
    command = ("benchmark", "--method", "erm", "--dataset", "toy", *frozen)

    def left(seeds):
        plan = json.loads(cli(*command, "--seeds", seeds, "--dry-run", "--json").out)
        return plan["features"], plan["runs_to_do"]

    assert left(1) == (340, 6)
    cli(*command, "--seeds", 1)
    assert (left(1), left(2)) == ((0, 0), (340, 6))
    shutil.rmtree(cache / "features")
    assert left(1) == (0, 0)
