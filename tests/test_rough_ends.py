"""Absurd input, missing plugins, and what the commands say of themselves."""

import csv
import json
from pathlib import Path

import pytest

import shortbench as sb
from made_up_store import write_store
from shortbench.data.registry import DATASETS
from shortbench.reports.papers.latex import escaped
from toy import DIAL


@pytest.fixture
def entry(cli):
    Path("dial.py").write_text(DIAL)
    cli("submit", "--method", "dial.py", "--dataset", "toy")
    return next(Path("leaderboards").rglob("submission.json"))


def test_a_page_stays_while_its_dataset_is_not_installed(entry, cli, monkeypatch):
    monkeypatch.setattr(DATASETS, "package", lambda _: "toy-data==1.0")
    cli("leaderboard")
    pages = {file: file.read_bytes() for file in Path("leaderboards").glob("toy@1.*")}
    assert "from the package toy-data==1.0" in Path("leaderboards/toy@1.md").read_text("utf-8")
    monkeypatch.delitem(DATASETS._items, "toy")
    assert "is left out" in cli("leaderboard").err
    assert {file: file.read_bytes() for file in pages} == pages
    index = Path("leaderboards/README.md").read_text("utf-8")
    assert ("(toy@1.md)" in index, "no submissions" in index) == (True, False)


@pytest.mark.parametrize("field", ["steps", "parameters", "seconds"])
def test_an_absurd_number_fails_its_own_entry_and_no_other(entry, cli, field):
    cli("submit", "--method", "erm", "--dataset", "toy")
    content = json.loads(entry.read_text())
    content["runs"][0][field] = 10**300
    entry.write_text(json.dumps(content))
    assert field in cli("verify", status=1).out
    cli("leaderboard")
    assert "[erm]" in Path("leaderboards/toy@1.md").read_text("utf-8")


@pytest.mark.parametrize("setting", ["width=" + "[" * 5000 + "]" * 5000, "batch_size=" + "9" * 20])
def test_an_extreme_setting_is_refused_in_a_few_words(cli, setting):
    refusal = cli("evaluate", "--method", "erm", "--set", f"recipe.{setting}", status=2).err
    assert len(refusal) < 1000


def test_a_deeply_nested_study_is_refused(cli):
    Path("deep.toml").write_text("description = " + "[" * 3000 + "]" * 3000)
    assert "nested too deeply" in cli("sweep", "deep.toml", status=2).err


def test_greek_letters_and_signs_are_spelt_for_latex():
    assert escaped("β ≥ 1, Müller") == r"\ensuremath{\beta} \ensuremath{\geq} 1, Müller"


def test_list_has_whole_sentences(cli):
    assert all(line.rstrip().endswith(".") for line in cli("list", "methods").out.splitlines())


def test_a_report_counts_the_runs_behind_its_scores(cli):
    def score(setup, *_):
        return 0.5 if setup.data_seed < setup.dataset.parameters["backgrounds_per_class"] else 0.95

    write_store(Path("results"), ["erm"], [1, 2], (2, 1), score)
    cli("report")
    (summary,) = Path("report").glob("*-fitted/summary.csv")
    assert [row["Runs"] for row in csv.DictReader(summary.read_text().splitlines())] == ["1", "0"]


def test_the_trial_says_what_its_shortcut_is_and_how_to_read_it(cli):
    said = cli("evaluate", "--method", "erm", "--set", "recipe.epochs=1").err
    assert ("shortbench preview" in said, "ignores the background has 10%" in said) == (True, True)
    data = sb.get_dataset("digits_photos")
    perfect = {name: data.split(name).labels for name in data.spec.splits_for("test")}
    assert sb.score(data, perfect)["bfr"] == pytest.approx(0.1, abs=0.03)
