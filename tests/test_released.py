"""What a release has stored, or has called a dataset's version, stays as it was."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file

import shortbench as sb
from fakes import trial_sources
from shortbench.data.registry import DATASETS, find_dataset
from shortbench.data.suites import find_suite
from shortbench.protocol.studies import shipped_studies
from toy import make_task

RELEASES = Path(__file__).with_name("released")
SPECS = {k: v for f in RELEASES.glob("*/specs.json") for k, v in json.loads(f.read_text()).items()}


@pytest.fixture
def stored():
    shutil.copytree(RELEASES / "0.1.0", ".", dirs_exist_ok=True)


def holds(new, old):
    """Whether every value of `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        return all(key == "format_version" or holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def rows(text):
    return {row["method"]: row for row in csv.DictReader(io.StringIO(text))}


@pytest.mark.parametrize("name", SPECS)
def test_a_spec_is_as_it_was_released(name):
    spec, pinned = find_dataset(name).spec, SPECS[name]["spec"]
    assert spec.parameters.model_dump(mode="json") == pinned["parameters"]
    folds = [fold if "@" in fold else f"{fold}@1" for fold in pinned["folds"]]
    released = sb.DatasetSpec(**pinned | {"parameters": spec.parameters, "folds": folds})
    assert spec == released


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
@pytest.mark.parametrize("name", [name for name in SPECS if "digits_photos" not in name])
@pytest.mark.slow
def test_made_up_sources_give_the_released_bytes(fake_sources, name):
    assert sb.get_dataset(name, sources=fake_sources).fingerprint == SPECS[name]["made_up"]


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
def test_every_run_opens_whole(stored):
    files = sorted(Path("results").rglob("record.json"))
    assert len(sb.load_results(everything=True)) == len(files) == 8
    for file in files:
        run = sb.load_run(file)
        assert holds(run.record.model_dump(mode="json"), json.loads(file.read_text()))
        data = sb.get_dataset("toy", run.record.setup.data_seed).split("ood")
        hits = run.predictions.labels["ood"] == data.labels.numpy()
        assert hits.mean() == run.metrics["ood_accuracy"]
        assert run.gradient_maps.shape == (run.record.members, 18, 18)


def test_saved_weights_fit_todays_model(stored):
    file = min(Path("results").rglob("models.safetensors"))
    run, model = sb.load_run(file.parent), make_task(model="lenet", width=0.5).new_model()
    assert sum(map(len, run.models)) == len(load_file(file))
    assert len(run.history) == 2 * 30
    for state, labels in zip(run.models, run.predictions.member_labels["ood"], strict=True):
        model.load_state_dict(state)
        again = sb.predict(model, sb.get_dataset("toy").split("ood")).argmax(1)
        assert again.tolist() == labels.tolist()


def test_the_table_has_the_same_rows_and_figures(stored, cli):
    now = rows(cli("table", "--dataset", "toy", "--format", "csv", "--leaderboards", "none").out)
    then = rows(Path("table.csv").read_text())
    assert now.keys() == then.keys()
    for name, row in then.items():
        assert now[name]["origin"].startswith(row.pop("origin"))
        assert holds(now[name], row)
    assert len(sb.load_results()) == 4


def test_the_report_counts_the_runs_and_the_failure(stored, cli):
    page = Path(cli("report").out.strip()).read_text("utf-8")
    assert "Runs: 4 " in page
    assert "in no figure: 1." in page


def test_a_search_still_decides_the_submission_which_replaces_the_old_one(stored, cli):
    assert "Verified 1 submission" in cli("verify").out
    plan = cli("submit", "--method", "dial.py", "--dataset", "toy", "--authors", "shortbench").out
    assert "dial:shape=9.0 on toy@1" in plan
    assert "ood_validation (2 trials)" in plan
    assert "dial-e6209a25, replacing the entry" in plan
    assert "Verified 1 submission" in cli("verify").out


def test_the_submission_is_ranked(stored, cli):
    cli("leaderboard")
    assert "| 1 | [dial:shape=9.0]" in Path("leaderboards/toy@1.md").read_text("utf-8")


def test_the_export_has_the_bytes_of_its_origin(stored):
    export = sb.get_dataset("exported")
    assert export.fingerprint == sb.get_dataset("toy", noise=1).fingerprint
    manifest = json.loads(Path("exported/shortbench.json").read_text())
    assert holds(export.spec.model_dump(mode="json"), manifest["spec"])


def test_the_study_plans_its_runs(stored, cli):
    assert "4 runs: 0 done, 4 to do." in cli("sweep", "study.toml", "--dry-run").out
