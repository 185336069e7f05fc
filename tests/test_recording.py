"""Predictions from a user's own loop, as runs: in tables, comparisons and submissions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import shortbench as sb
from shortbench.audits.orders import is_unrelated
from shortbench.runs import key
from toy import in_turn

CREDIT = ("--authors", "A", "--url", "https://example.org/code")


def answers(seed, wrong=0):
    """Right but for the first rows of the split `ood`."""
    data = sb.get_dataset("toy", seed)
    ood = data.split("ood").labels.clone()
    ood[:wrong] = (ood[:wrong] + 1) % 3
    return {"id": data.split("id").labels, "ood": ood}


def record(seed, wrong=0, name="my_loop", tier="validated", **options):
    return sb.record(name, sb.get_dataset("toy", seed), answers(seed, wrong), tier=tier, **options)


@pytest.fixture
def recorded():
    return [record(seed, wrong=3 * seed) for seed in range(3)]


def test_recorded_runs_are_results(recorded, cli, monkeypatch):
    monkeypatch.setattr(key, "TRAINING_VERSION", "later")
    frame = sb.load_results()
    assert frame.ood_accuracy.tolist() == pytest.approx([1, 0.95, 0.9])
    assert {*frame.tier, *frame.outdated} == {"validated", ""}
    assert "recipe.epochs" not in frame
    assert sb.score("toy", recorded[2].path)["ood_accuracy"] == pytest.approx(0.9)
    cli("report")


def test_compare_gives_the_paired_difference_and_no_verdict(cli):
    for seed in (0, 2):
        record(seed, wrong=seed)
    found = json.loads(cli("compare", "my_loop", "erm", "--dataset", "toy", "--json").out)
    erm = [run.metrics["ood_accuracy"] for run in sb.evaluate("erm", "toy", data_seeds=3).runs]
    gap = found["against"][0]["ood_accuracy"]
    expected = ttest_rel([1, 58 / 60], erm[::2]).confidence_interval()
    assert (gap["difference"]["low"], gap["difference"]["high"]) == pytest.approx(expected)
    assert gap["verdict"] == "not judged"

    record(0, tier="blind")
    assert "my_loop:tier=blind" in cli("compare", "my_loop", "--dataset", "toy", status=2).err
    text = cli("compare", "my_loop:tier=validated", "my_loop:tier=blind", "--dataset", "toy").out
    assert "1 data seed × 1 training seed" in text


@pytest.mark.slow
def test_it_stands_apart_beside_the_erm_of_its_tier_and_is_never_bold(recorded, cli, monkeypatch):
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)
    erm = json.loads(cli("benchmark", "--method=erm", "--dataset=toy", "--submit", "--json").out)
    assert erm["score"]["mean"] < 0.7
    table = cli("table", "--dataset", "toy").out
    assert "*Group labels for validation, recorded*" in table
    (line,) = (line for line in table.splitlines() if line.startswith("| my"))
    assert "95.0" in line
    assert "**" not in line
    assert "They get no verdict" in table

    assert "Eligible: yes" in cli("submit", "--recorded", "my_loop", *CREDIT).out
    cli("verify")
    cli("leaderboard")
    section = (
        Path("leaderboards/toy@1.md")
        .read_text("utf-8")
        .split("## Group labels for validation, recorded")[1]
    )
    section = section.partition("\n## ")[0]
    assert ("[erm](" in section, "**" in section, "shortbench evaluate" in section) == (
        True,
        False,
        False,
    )
    assert "my_loop ≈" not in Path("leaderboards/README.md").read_text("utf-8")


def test_recording_again_replaces_nothing_in_silence(recorded):
    assert record(1, wrong=3).path == recorded[1].path
    with pytest.raises(sb.ShortbenchError, match="already has other predictions"):
        record(1, wrong=6)
    assert sb.load_run(recorded[1].path).metrics["ood_accuracy"] == 0.95
    assert record(1, wrong=6, force=True).metrics["ood_accuracy"] == 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predictions": answers(1)}, "for data seed 0"),
        ({"predictions": {k: v[:-1] for k, v in answers(0).items()}}, "60"),
        ({"predictions": {"id": answers(0)["id"]}}, "add ood"),
        ({"train_seed": 42}, "count from 0"),
        ({"tier": "blnd"}, "Did you mean 'blind'"),
        ({"name": "erm"}, "installed method"),
        ({"name": "../up"}, "cannot name"),
    ],
)
def test_a_wrong_record_is_refused_and_writes_nothing(change, message):
    usual = {"name": "my_loop", "data": "toy", "predictions": answers(0), "tier": "blind"}
    with pytest.raises(sb.ShortbenchError, match=message):
        sb.record(**usual | change)
    assert not Path("results").exists()


def test_scores_at_chance_come_with_a_word_about_the_order(recwarn):
    split = sb.get_dataset("toy").split("ood")
    assert sb.score("toy", {"ood": split.metadata["colour"]})["ood_accuracy"] < 0.45
    assert not recwarn, "a model that follows the shortcut is in the right order"
    with pytest.warns(UserWarning, match="A loader that shuffles"):
        sb.score("toy", {"ood": np.random.default_rng(0).permutation(split.labels)})


def test_labels_alone_give_no_probabilities():
    soft = {name: 0.1 + 0.7 * np.eye(3)[labels] for name, labels in answers(0).items()}
    run = sb.record("soft", "toy", soft, tier="blind")
    assert run.probabilities["ood"] == pytest.approx(soft["ood"])
    with pytest.raises(sb.ShortbenchError, match="no probabilities"):
        record(0).probabilities  # noqa: B018


def test_a_csv_is_recorded_for_its_own_seed_only(cli):
    tag = sb.get_dataset("toy", 1).fingerprint[:6]
    rows = [(f"{k}-{n}-{tag}", int(y)) for k, v in answers(1).items() for n, y in enumerate(v)]
    pd.DataFrame(rows[::-1], columns=["id", "prediction"]).to_csv("p.csv", index=False)
    command = ("score", "p.csv", "--dataset", "toy", "--record", "my_loop")
    assert "--tier" in cli(*command, status=2).err
    cli(*command, "--tier", "blind", status=2)
    cli(*command, "--tier", "blind", "--data-seed", 1)
    assert sb.load_results()[["data_seed", "ood_accuracy"]].to_numpy().tolist() == [[1, 1]]
    assert "lacks data seed 0" in cli("submit", "--recorded", "my_loop", *CREDIT, status=2).err


def test_an_entry_needs_its_authors_and_a_link_and_its_scores_are_checked(recorded, cli):
    assert "--url" in cli("submit", "--recorded", "my_loop", "--authors", "A", status=2).err
    assert "no recorded runs" in cli("submit", "--recorded", "other", *CREDIT, status=2).err
    cli("submit", "--recorded", "my_loop", *CREDIT)
    (file,) = Path("leaderboards").rglob("submission.json")
    entry = json.loads(file.read_text())
    entry["runs"][1]["metrics"]["ood_accuracy"], entry["credit"]["url"] = 1, None
    file.write_text(json.dumps(entry))
    faults = cli("verify", status=1).out
    assert "ood_accuracy says 1.0, but the predictions give 0.95" in faults
    assert "a link to their code" in faults


def test_another_seeds_predictions_are_noticed_where_the_labels_follow_the_rows_order():
    random = np.random.default_rng(0)
    ours, others = (random.random((2, 1600)) < np.linspace(0.05, 0.95, 1600)).astype(int)
    split = sb.Split(np.zeros((1600, 1, 1, 1), np.uint8), ours)
    assert (ours == others).mean() > 0.6
    assert is_unrelated(others, split)
    assert not is_unrelated(np.where(random.random(1600) < 0.7, ours, 1 - ours), split)
