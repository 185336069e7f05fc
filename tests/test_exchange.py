"""Exports, and scoring predictions that were made elsewhere."""

import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from huggingface_hub import DatasetCard

import shortbench as sb
from shortbench.audits import predictions

TESTS = ("id", "ood")
TAG = sb.get_dataset("toy").fingerprint[:6]


@pytest.fixture
def export(cli):
    cli("export", "toy", "out", "--data-seed", 2, "--set", "dataset.noise=90")
    return sb.get_dataset("toy", 2, noise=90)


def test_datasets_opens_an_export(export):
    opened = datasets.load_dataset("out", cache_dir="hf")
    assert list(opened) == list(export.spec.splits)
    assert opened["ood"].features["label"].names == ["top", "middle", "bottom"]
    row, split = opened["ood"][7], export.split("ood")
    assert (row["id"], row["label"], row["colour"]) == (
        f"ood-7-{export.fingerprint[:6]}",
        split.labels[7],
        split.metadata["colour"][7],
    )
    assert np.array_equal(np.asarray(row["image"]), split.images[7].permute(1, 2, 0))
    assert "--data-seed 2 --set dataset.noise=90" in DatasetCard.load("out/README.md").text


def test_an_export_gives_the_runs_of_its_origin(export):
    assert sb.get_dataset("out").fingerprint == export.fingerprint
    origin = sb.evaluate("erm", "toy", data_seeds=3, settings={"dataset.noise": 90}).runs[2]
    (run,) = sb.evaluate("erm", "./out", out="elsewhere").runs
    assert (run.data_seed, run.metrics, run.path.name) == (2, origin.metrics, origin.path.name)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--data-seeds 2", "holds 1 data seed"), ("--set dataset.noise=1", "already built")],
)
def test_an_export_is_fixed(export, cli, options, message):
    assert (
        message
        in cli("evaluate", "--method", "erm", "--dataset", "out", *options.split(), status=2).err
    )


def test_an_export_has_every_data_seed_as_a_configuration(cli):
    cli("export", "toy", "all")
    for seed, name in enumerate(["default", "seed_1", "seed_2"]):
        rows = datasets.load_dataset("all", name, split="ood", cache_dir="hf")
        assert list(rows["label"]) == sb.get_dataset("toy", seed).split("ood").labels.tolist()
    assert rows.features["group"].names == ["agrees", "conflicts"]
    assert DatasetCard.load("all/README.md").data.license == "unknown"


@pytest.mark.parametrize("seeds", [(), ("--data-seed", 1)])
def test_the_flags_that_evaluate_advises_on_an_export_are_accepted(cli, seeds):
    cli("export", "toy", "out", *seeds)
    advice = cli("evaluate", "--method", "erm", "--dataset", "./out").err.partition("add:")[2]
    assert advice.split() == ([] if seeds else ["--data-seeds", "3", "--train-seeds", "1"])
    cli("evaluate", "--method", "erm", "--dataset", "./out", *advice.split())


def test_a_changed_export_is_refused(export):
    Path("out/data/id-00000-of-00001.parquet").write_bytes(
        Path("out/data/ood-00000-of-00001.parquet").read_bytes()
    )
    with pytest.raises(sb.ShortbenchError, match="changed or damaged"):
        sb.get_dataset("out")
    Path("out/data/id-00000-of-00001.parquet").write_bytes(b"PAR1")
    with pytest.raises(sb.ShortbenchError, match="parquet is damaged"):
        sb.get_dataset("out")


def test_export_overwrites_nothing(export, cli):
    assert "not an empty folder" in cli("export", "toy", "out", status=2).err
    assert sb.get_dataset("out").seed == 2


@pytest.fixture
def frame():
    """Right on every `id` row, and on the first 15 of the 60 `ood` rows."""
    labels = torch.cat([sb.get_dataset("toy").split(name).labels for name in TESTS]).numpy()
    labels[75:] = (labels[75:] + 1) % 3
    return pd.DataFrame(
        {"id": [f"{s}-{i}-{TAG}" for s in TESTS for i in range(60)], "prediction": labels}
    )


@pytest.fixture
def score(cli):
    return lambda file: json.loads(cli("score", file, "--dataset", "toy", "--json").out)["metrics"]


def as_probabilities(frame):
    return pd.DataFrame(np.eye(3)[frame.prediction] * 0.7 + 0.1, frame.id).add_prefix("p")


SAVERS = {
    "pandas": lambda f: f.to_csv(),
    "pandas, ids as an unnamed index": lambda f: f.set_index("id").rename_axis(None).to_csv(),
    "floats, shuffled": lambda f: (
        f.astype({"prediction": float}).sample(frac=1).to_csv(index=False)
    ),
    "R write.csv": lambda f: f.to_csv(quoting=2),
    "R write.table": lambda f: f.to_csv(sep=" ", quoting=2, index_label=False),
    "R write.table, ids as row names": lambda f: f.set_index("id").to_csv(
        sep=" ", index_label=False
    ),
    "Excel": lambda f: "\ufeff" + f.to_csv(sep=";", index=False, lineterminator="\r\n") + ";\r\n",
    "decimal commas": lambda f: f.astype({"prediction": float}).to_csv(sep=";", decimal=","),
    "tabs": lambda f: f.to_csv(sep="\t"),
    "a title and capitals": lambda f: "Résultats\n\n" + f.rename(columns=str.upper).to_csv(),
    "true labels beside": lambda f: f.assign(label=0).to_csv(),
    "class names": lambda f: f.assign(
        prediction=np.array(["top", "middle", "bottom"])[f.prediction]
    ).to_csv(),
    "probabilities": lambda f: as_probabilities(f).to_csv(),
    "logits": lambda f: np.log(as_probabilities(f)).to_csv(),
    "probabilities by name": lambda f: (
        as_probabilities(f).set_axis(["Top", "Middle", "Bottom"], axis=1).iloc[:, ::-1].to_csv()
    ),
    "probabilities, decimal commas": lambda f: as_probabilities(f).to_csv(sep=";", decimal=","),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_a_csv_as_people_save_it(frame, score, saver):
    Path("p.csv").write_bytes(SAVERS[saver](frame).encode())
    metrics = score("p.csv")
    assert (metrics["id_accuracy"], metrics["ood_accuracy"]) == (1, 0.25)


def test_a_csv_in_another_encoding_is_named(frame, cli):
    frame.to_csv("p.csv", sep="\t", encoding="utf-16")
    assert "p.csv is not UTF-8 text" in cli("score", "p.csv", "--dataset", "toy", status=2).err


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop([3, 61]), f"missing ids (2): 'id-3-{TAG}', 'ood-1-{TAG}'"),
        (lambda f: pd.concat([f, f[:1]]), f"repeated ids (1): 'id-0-{TAG}' (line 2 and line 122)"),
        (lambda f: f.replace(f"id-5-{TAG}", "id-500"), "unknown ids (1): 'id-500' (line 7)"),
        (lambda f: f.assign(prediction=f.prediction + 1), "predicts '3', not a class from 0 to 2"),
        (lambda f: f.assign(prediction=0.5), "line 2 predicts '0.5'"),
        (lambda f: f.assign(prediction=None), "line 2 predicts ''"),
        (lambda f: f.rename(columns={"prediction": "label"}), "no column named prediction"),
        (lambda f: f.drop(columns="id"), "column named id"),
        (lambda f: as_probabilities(f).assign(p3=1).reset_index(), "more than the dataset's 3"),
        (lambda f: f.assign(pred=0), "both prediction and pred"),
        (
            lambda f: as_probabilities(f).assign(p1=None).reset_index(),
            "line 2 does not hold probabilities",
        ),
    ],
)
def test_a_faulty_csv_is_explained(frame, cli, spoil, message):
    spoil(frame).to_csv("p.csv", index=False)
    assert message in cli("score", "p.csv", "--dataset", "toy", status=2).err


def test_predictions_for_another_seed_are_refused(frame, cli):
    frame.to_csv("p.csv")
    assert (
        "--data-seed" in cli("score", "p.csv", "--dataset", "toy", "--data-seed", 1, status=2).err
    )


class Fixed(sb.Method):
    def fit(self, task):
        return sb.Predictor([lambda x, k=k: fixed_member(x, k) for k in range(4)])


def fixed_member(x, k):
    return (20 * x[:, :, 5 * k, k]).softmax(-1)


def test_score_gives_the_metrics_of_evaluate(score):
    x = torch.cat([sb.get_dataset("toy").split(name).inputs() for name in TESTS])
    np.save("p.npy", np.stack([fixed_member(x, k) for k in range(4)]))
    metrics = sb.evaluate(Fixed(), "toy", device="cpu").runs[0].metrics
    assert score("p.npy") == {name: value for name, value in metrics.items() if "val_" not in name}


def test_labels_as_an_array(frame, score):
    np.save("p.npy", frame.prediction.astype(float))
    assert score("p.npy")["ood_accuracy"] == 0.25


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(60), "Expected 120 rows"),
        (np.full(120, 7), "row 0 predicts '7'"),
        (np.full((120, 3), np.nan), "row 0 does not hold probabilities"),
        (np.array([{}] * 120), "array of numbers"),
    ],
)
def test_a_faulty_array_is_explained(cli, array, message):
    np.save("p.npy", array)
    assert message in cli("score", "p.npy", "--dataset", "toy", status=2).err


def test_the_size_limit(cli):
    with Path("p.csv").open("wb") as file:
        file.truncate((predictions.SIZE_LIMIT_MB + 1) * 10**6)
    assert "limit is 100 MB" in cli("score", "p.csv", "--dataset", "toy", status=2).err
