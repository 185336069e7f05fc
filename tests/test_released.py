"""What a release has stored, or has called a dataset's version, stays as it was.

Stored files are opened with the commands and the public API alone. The tests compare figures,
counts and tiers, so the words around them are free to change.
"""

import csv
import io
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from safetensors.torch import load_file

import shortbench as sb
from fake_posts import small_draw
from fakes import trial_sources
from shortbench.data.registry import DATASETS, find_dataset
from shortbench.data.suites import find_suite
from shortbench.protocol.studies import shipped_studies
from shortbench.runs.key import key_of, spec_digest
from toy import in_turn, make_task, register_pair

RELEASES = Path(__file__).with_name("released")
SPECS = {k: v for f in RELEASES.glob("*/specs.json") for k, v in json.loads(f.read_text()).items()}

FIRST, *LATER = sorted(store.parent.name for store in RELEASES.glob("*/results"))
every_release = pytest.mark.parametrize("release", [FIRST, *LATER], indirect=True)
since_suites = pytest.mark.parametrize("release", LATER, indirect=True)

TABLES = {
    "table.csv": ["--dataset", "toy", "--leaderboards", "none"],
    "table-twin.csv": ["--dataset", "twin"],
    "table-birds.csv": ["--dataset", "birds.toml", "--leaderboards", "none"],
    "table-pair.csv": ["--suite", "pair"],
}


@pytest.fixture
def release(request):
    """Copies a release's files into the working folder, and returns its version."""
    shutil.copytree(RELEASES / request.param, ".", dirs_exist_ok=True)
    register_pair()
    return request.param


def read(file):
    return json.loads(Path(file).read_text("utf-8"))


def holds(new, old):
    """Whether every value of `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        ignored = ("format_version", "checksum")
        return all(key in ignored or holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def first_word(text):
    return re.search(r"\w+", text).group()


def table_rows(text, columns):
    """Counts the rows of a CSV table by their method, origin, tier and figures."""

    def cell(row, column):
        if column in ("method", "origin", "tier"):
            return first_word(row[column])
        return round(float(row[column]), 9) if row[column] else None

    columns = [column for column in columns if column not in ("track", "saw", "notes")]
    rows = csv.DictReader(io.StringIO(text))
    return Counter(tuple(cell(row, column) for column in columns) for row in rows)


def ranked_rows(page):
    """Returns the rank, the method and the figures of each ranked row of a leaderboard's page."""
    text = Path(page).read_text("utf-8").replace("&nbsp;", " ")
    figures = 1 if "pair" in page.name else None  # a suite's JSON has the others
    return [
        (int(rank), method, re.findall(r"[+-]?[\d.]+ ± [\d.]+", rest)[:figures])
        for rank, method, rest in re.findall(r"^\| (\d+)[^|]*\|\W*(\w+)(.*)", text, re.M)
    ]


def verdict(result):
    """Returns what an object of `benchmark --json` says in figures, as one flat dictionary."""
    figures = {key: result[key] for key in ("suite", "method", "tier", "place", "rows")}
    for key in ("score", "against_erm"):
        figures |= {(key, part): result[key][part] for part in ("mean", "low", "high")}
    for name, task in result["tasks"].items():
        for key in ("mean", "low", "high", "dead_runs", "failed_runs"):
            figures[name, key] = task[key]
        figures |= {(name, key): value for key, value in task["choice"].items()}
    return figures


def submissions():
    return {file: read(file) for file in Path("leaderboards").rglob("submission.json")}


@pytest.mark.parametrize("name", SPECS)
def test_a_spec_is_as_it_was_released(name):
    spec, pinned = find_dataset(name).spec, SPECS[name]["spec"]
    assert spec.parameters.model_dump(mode="json") == pinned["parameters"]
    folds = [fold if "@" in fold else f"{fold}@1" for fold in pinned["folds"]]
    released = sb.DatasetSpec(**pinned | {"parameters": spec.parameters, "folds": folds})
    descriptive = {"license": spec.license, "environments": spec.environments}
    assert spec == released.model_copy(update=descriptive)


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
@pytest.mark.parametrize("name", [name for name in SPECS if "digits_photos" not in name])
@pytest.mark.slow
def test_made_up_sources_give_the_released_bytes(fake_sources, name):
    data = sb.get_dataset(name, sources=fake_sources, **small_draw(find_dataset(name).spec))
    assert data.fingerprint == SPECS[name]["made_up"]


@pytest.mark.parametrize("name", [name for name in SPECS if "digits_photos" in name])
def test_the_trial_dataset_has_the_released_bytes(name):
    """From made-up photographs, since JPEG decoders differ on its own."""
    family = find_dataset(name)
    splits = family.builder(trial_sources(), family.spec.parameters, 0)
    built = sb.Dataset(family.spec, family.spec.parameters, 0, splits, True)
    assert built.fingerprint == SPECS[name]["made_up"]


def test_the_core_suite_has_the_tasks_that_it_was_released_with():
    worlds = ("mnist_cifar_small@2", "mnist_cifar_partial@2")
    others = ("collages_2block@2", "colored_mnist@2", "waterbirds@2")
    assert find_suite("core@1").tasks == (*worlds, *others)


def test_every_shipped_dataset_is_pinned():
    assert {find_dataset(name).spec.id for name in DATASETS.names()} - {"toy@1"} <= SPECS.keys()


def test_the_shipped_studies_name_their_versions():
    blocks = [block for study in shipped_studies().values() for block in study.runs]
    assert {name for block in blocks for name in block.datasets} <= SPECS.keys()


@pytest.mark.filterwarnings("error")
@every_release
def test_every_run_opens_whole(release):
    files = sorted(Path("results").rglob("record.json"))
    assert len(sb.load_results(everything=True)) == len(files) == (8 if release == FIRST else 51)
    for file in files:
        assert holds(sb.load_run(file).record.model_dump(mode="json"), read(file))


@every_release
def test_the_stored_predictions_give_the_stored_scores(release):
    files = sorted(Path("results/toy@1").rglob("record.json"))
    assert files
    for file in files:
        run, setup = sb.load_run(file), read(file)["setup"]
        data = sb.get_dataset("toy", setup["data_seed"], **setup["dataset"]["parameters"])
        split = "ood_val" if setup.get("trial") else "ood"
        hits = run.predictions.labels[split] == data.split(split).labels.numpy()
        assert hits.mean() == run.metrics[f"{split}_accuracy"]
        if not setup.get("trial"):
            assert run.gradient_maps.shape == (run.record.members, 18, 18)


@every_release
def test_saved_weights_fit_todays_model(release):
    file = min(Path("results").rglob("models.safetensors"))
    run, model = sb.load_run(file.parent), make_task(model="lenet", width=0.5).new_model()
    assert sum(map(len, run.models)) == len(load_file(file))
    assert len(run.history) == 2 * 30
    for state, labels in zip(run.models, run.predictions.member_labels["ood"], strict=True):
        model.load_state_dict(state)
        again = sb.predict(model, sb.get_dataset("toy").split("ood")).argmax(1)
        assert again.tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("release", "table"),
    [(file.parent.name, file.name) for file in sorted(RELEASES.glob("*/table*.csv"))],
    indirect=["release"],
)
def test_a_table_has_the_same_rows_and_figures(release, table, cli):
    now, then = cli("table", *TABLES[table], "--format", "csv").out, Path(table).read_text()
    columns = then.splitlines()[0].split(",")
    ours, theirs = table_rows(now, columns), table_rows(then, columns)
    if ("brittle", "yours", 2) in [row[:3] for row in theirs]:
        # Its table had the two runs that finished. Today's has all three, as it was submitted.
        twin = table_rows(Path("table-twin.csv").read_text(), columns)
        (whole,) = (row[2:] for row in twin if row[:2] == ("brittle", "submitted"))
        theirs = Counter(row for row in theirs.elements() if row[0] != "brittle")
        theirs["brittle", "yours", *whole] = 1
    assert ours == theirs


@every_release
def test_the_report_counts_the_runs_and_the_failures(release, cli):
    runs, failures = (4, 1) if release == FIRST else (23, 3)
    page = Path(cli("report").out.strip()).read_text("utf-8")
    assert f"Runs: {runs} " in page
    assert f"in no figure: {failures}." in page
    assert len(sb.load_results()) == runs


@every_release
def test_every_submission_is_verified(release, cli):
    assert f"Verified {1 if release == FIRST else 9} submission" in cli("verify").out


@every_release
def test_a_grid_still_decides_the_submission_which_replaces_the_old_one(release, cli):
    dataset = "toy" if release == FIRST else "twin"
    file = Path(f"leaderboards/submissions/{dataset}@1/dial-e6209a25/submission.json")
    before = submissions()
    file.write_text(file.read_text("utf-8") + " ", "utf-8")  # to see that it is written again
    cli("submit", "--method", "dial.py", "--dataset", dataset, "--authors", "shortbench")
    assert not file.read_text("utf-8").endswith(" ")
    assert submissions().keys() == before.keys()
    assert read(file)["method"]["hyperparameters"] == {"shape": 9}
    assert holds(read(file)["tuning"], before[file]["tuning"])
    assert f"Verified {len(before)} submission" in cli("verify").out


@since_suites
def test_the_standard_search_still_decides_the_submission(release, cli):
    shutil.rmtree("leaderboards")
    cli("submit", "--method", "dial.py", "--dataset", "toy", "--authors", "shortbench")
    (submission,) = submissions().values()
    assert submission["method"]["hyperparameters"] == {"shape": 1.2}
    assert holds(submission["recipe"], {"learning_rate": 0.0158, "weight_decay": 0.001})
    assert holds(submission["tuning"], {"on": "ood_validation", "trials": 12})
    assert "Verified 1 submission" in cli("verify").out


@pytest.mark.parametrize("release", [FIRST], indirect=True)
def test_the_first_releases_submission_is_ranked(release, cli):
    cli("leaderboard")
    assert "| 1 | [dial:shape=9.0]" in Path("leaderboards/toy@1.md").read_text("utf-8")


@since_suites
def test_the_leaderboards_have_the_same_ranks_and_scores(release, cli):
    pages = [Path(f"leaderboards/{name}@1.md") for name in ("toy", "twin", "pair")]
    board = Path("leaderboards/pair@1.json")
    ranked, rows = [ranked_rows(page) for page in pages], read(board)["rows"]
    assert list(map(len, ranked)) == [4, 5, 4]
    for file in (*pages, board):
        file.unlink()
    cli("leaderboard")
    assert [ranked_rows(page) for page in pages] == ranked
    for now, then in zip(read(board)["rows"], rows, strict=True):
        assert verdict(now) == pytest.approx(verdict(then))


@since_suites
def test_the_stored_benchmarks_have_their_scores_without_the_submissions(release, cli):
    shutil.rmtree("leaderboards")
    table = cli("table", "--suite", "pair", "--format", "csv").out
    rows = {first_word(row["method"]): row for row in csv.DictReader(io.StringIO(table))}
    for method in ("dial", "brittle"):
        then = read(f"benchmark-{method}.json")
        assert rows[method]["tier"] == then["tier"]
        score = [float(rows[method][column]) for column in ("score", "score_low", "score_high")]
        assert score == pytest.approx([then["score"][part] for part in ("mean", "low", "high")])


@since_suites
def test_a_new_benchmark_stands_beside_the_old_one(release, cli, monkeypatch):
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)
    dial = ("--method", "dial.py", "--submit", "--authors", "shortbench", "--tier", "validated")
    before = submissions()
    now = cli("benchmark", "--suite", "pair", *dial, "--jobs", 1, "--json").out
    assert json.loads(now).keys() >= read("benchmark-dial.json").keys()
    assert before.items() < submissions().items()
    table = cli("table", "--suite", "pair").out
    assert table.index("*Group labels for validation*") < table.index(
        "*Group labels for validation, fixed hyperparameters*"
    )


@every_release
def test_the_export_has_the_bytes_of_its_origin(release):
    export = sb.get_dataset("exported")
    assert export.fingerprint == sb.get_dataset("toy", noise=1).fingerprint
    assert holds(export.spec.model_dump(mode="json"), read("exported/shortbench.json")["spec"])


@since_suites
def test_the_dataset_file_gives_the_data_that_its_run_had(release):
    (file,) = Path("results/birds@1").rglob("record.json")
    run, birds = sb.load_run(file), sb.get_dataset("birds.toml")
    assert birds.fingerprint == read(file)["setup"]["fingerprint"]
    hits = run.predictions.labels["test"] == birds.split("test").labels.numpy()
    assert hits.mean() == run.metrics["test_accuracy"]


@every_release
def test_the_study_plans_its_runs(release, cli):
    plan = cli("sweep", "study.toml", "--dry-run").out
    assert ("4 runs: 0 done, 4 to do." if release == FIRST else "2 runs: ") in plan


@since_suites
def test_the_studys_runs_are_in_the_table(release, cli):
    table = cli("table", "--dataset", "toy", "--set", "dataset.noise=1", "--format", "csv").out
    assert table_rows(table, ["method", "runs", "ood_accuracy"]) == {
        ("dial", 1, 0.35): 1,
        ("dial", 1, 1.0): 1,
    }


@pytest.fixture
def own_store():
    """Release 0.4's store of a user's own datasets."""
    shutil.copytree(RELEASES / "0.4.0", ".", dirs_exist_ok=True)


def test_stored_datasets_draw_the_rows_that_they_drew(own_store):
    for reference, fingerprints in read("fingerprints.json").items():
        assert [sb.get_dataset(reference, seed).fingerprint for seed in range(3)] == fingerprints
    assert sb.get_dataset("store/datasets/frame.json").spec.inputs == "features"


@pytest.mark.filterwarnings("error")
def test_their_runs_open_whole_and_keep_their_keys_and_their_table(own_store, cli):
    files = sorted(Path("store").rglob("record.json"))
    assert len(files) == 28
    for file in files:
        record = sb.load_run(file).record
        assert holds(record.model_dump(mode="json"), read(file))
        assert key_of(record.setup) == file.parent.name
        data = sb.get_dataset(f"store/datasets/{record.setup.dataset.name}.json")
        assert spec_digest(data.spec) == record.setup.spec
    now = cli("table", "--dataset", "frame", "--out", "store", "--format", "csv").out
    columns = ["method", "tier", "runs", "worst_group_accuracy", "test_accuracy"]
    assert table_rows(now, columns) == table_rows(Path("store-table.csv").read_text(), columns)


def test_old_weights_load_with_their_preparation_or_say_why_not(own_store):
    runs = [sb.load_run(file.parent) for file in sorted(Path("store").rglob("models.safetensors"))]
    assert len(runs) == 4
    for run in runs:
        test = sb.get_dataset(f"store/datasets/{run.record.setup.dataset.name}.json").split("test")
        assert list(sb.load_model(run).predict(test.raw)) == list(run.predictions.labels["test"])
    shutil.rmtree("store/datasets")
    with pytest.raises(sb.ShortbenchError, match=r"preparation .* cannot be rebuilt"):
        sb.load_model(runs[0])
    assert len(runs[0].models) == 1


@every_release
def test_every_releases_weights_load(release):
    run = sb.load_run(min(Path("results").rglob("models.safetensors")).parent)
    predicted = sb.load_model(run).predict_proba(sb.get_dataset("toy").split("ood").raw).argmax(1)
    scored = "selected_ood_accuracy" if run.record.setup.select else "ood_accuracy"
    assert (predicted == sb.get_dataset("toy").split("ood").labels.numpy()).mean() == run.metrics[
        scored
    ]
