"""Declarations are kept, and what is stale, damaged or dead is named wherever it shows."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

import shortbench as sb
from shortbench.methods.seeds import derive
from toy import DIAL

TOY = ("--dataset", "toy")
TUNE = ("tune", "--method", "dial.py", *TOY, "--grid", "shape=0,9", "--metric", "ood_val_accuracy")


@pytest.fixture(autouse=True)
def dial():
    Path("dial.py").write_text(DIAL)


@pytest.fixture
def table(cli):
    def rows(*options):
        output = cli("table", *TOY, "--format", "csv", *options)
        return {row["method"]: row for row in csv.DictReader(io.StringIO(output.out))}, output.err

    return rows


@pytest.fixture
def submit(cli):
    return lambda method, *options: cli("submit", "--method", method, *TOY, *options).out


def folder_in(output):
    return Path(output.split("Wrote ")[1].strip())


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize("again", [(), ("--out", "other"), ("--tuned-on", "nothing")])
def test_a_replaced_entry_keeps_its_declaration(cli, submit, again):
    submit("dial.py", "--tuned-on", "test", "--data-seeds", 2)
    submit("dial.py")
    output, said = cli("submit", "--method", "dial.py", *TOY, *again)
    assert "Tuned on: test (by hand)" in output
    assert "an earlier entry of yours declared: test (by hand)" in said
    assert "stand apart (tuned on test data)" in output
    tuning = json.loads((folder_in(output) / "submission.json").read_text())["tuning"]
    assert tuning == {"on": "test", "trials": 0, "by_hand": True}
    assert "Tuned on: nothing" in submit("dial.py", "--authors", "Another lab")


def test_a_search_stays_declared_from_another_store(cli, submit):
    cli(*TUNE)
    submit("dial.py")
    output = submit("dial.py:shape=9", "--out", "other", "--tuned-on", "validation")
    assert "ood_validation (2 trials, by hand)" in output


@pytest.mark.parametrize(
    ("declared", "level"),
    [
        ({"toy@1": "test"}, "test"),
        ({"toy": "ood_validation", "toy@1": "validation"}, "ood_validation"),
        ({"digits_photos@1": "test", "pacs": "test"}, "nothing"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_declaration_may_name_a_version(declared, level):
    Path("dial.py").write_text(
        DIAL.replace("    shape: f", f"    tuned_on = {declared}\n    shape: f")
    )
    assert sb.evaluate("dial.py", "toy").method.tuned_on == level


@pytest.mark.parametrize("key", ["toys", "toy@9", "Toy", "toy@one"])
def test_a_declaration_for_an_unknown_dataset_is_named(key):
    Path("dial.py").write_text(
        DIAL.replace("    shape: f", f"    tuned_on = {{{key!r}: 'test'}}\n    shape: f")
    )
    with pytest.warns(UserWarning, match=f"unknown dataset '{key}'.*Did you mean 'toy'"):
        sb.evaluate("dial.py", "toy")


def test_runs_of_an_older_training_version_are_marked_and_never_vanish_unsaid(
    cli, table, monkeypatch, capsys
):
    sb.evaluate("dial.py", "toy", data_seeds=3)
    monkeypatch.setattr("shortbench.runs.key.TRAINING_VERSION", "next")
    rows, said = table()
    assert (rows["dial"]["origin"], rows["dial"]["runs"]) == ("yours, older shortbench", "3")
    assert "Outdated: 3 runs of dial on toy@1" in said
    assert sb.load_results()["outdated"].tolist() == ["older shortbench"] * 3
    assert "dial, older shortbench" in Path(cli("report").out.strip()).read_text("utf-8")

    sb.evaluate("dial.py:shape=1", "toy")
    assert table()[0]["dial"]["runs"] == "3"
    assert not sb.evaluate("dial.py", "toy").runs[0].stored
    rows, said = table()
    assert (rows["dial"]["origin"], rows["dial"]["runs"]) == ("yours", "1")
    assert len(sb.load_results()) == 2
    for text in (said, capsys.readouterr().err, cli("report").err):
        assert "Left out: 3 runs of dial on toy@1, of other code" in text


@pytest.mark.parametrize("select", [None, "ood_validation"])
def test_a_run_outlives_its_request(cli, table, select):
    cli(*TUNE)
    for run in sb.evaluate("erm", "toy", data_seeds=2, select=select).runs:
        (run.path / "request.json").unlink()
    rows, said = table()
    assert {name: row["runs"] for name, row in rows.items()} == {"erm": "2"}
    assert "Left out: 2 runs of dial on toy@1, that only a search has needed" in said
    assert len(sb.load_results()) == 2


def test_a_search_hides_no_run_that_was_asked_for(cli):
    sb.evaluate("dial.py", "toy")
    cli("tune", "--method", "dial.py", *TOY, "--grid", "shape=0,9", "--metric", "val_accuracy")
    assert sb.load_results()["method.shape"].tolist() == [0]


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record["metrics"].update(ood_accuracy=0.99),
        lambda record: record["setup"].update(data_seed=1),
        lambda record: record.update(format_version=1),
        lambda record: record.pop("checksum"),
    ],
)
def test_a_changed_record_is_named_and_spoils_only_its_own_row(table, change):
    (run,) = sb.evaluate("dial.py", "toy").runs
    sb.evaluate("erm", "toy")
    edit(run.path / "record.json", change)
    with pytest.warns(UserWarning, match=f"{run.path.name} is damaged"):
        assert sb.load_results()["method"].tolist() == ["erm"]
    rows, said = table()
    assert (list(rows), run.path.name in said) == (["erm"], True)


def test_a_record_of_a_later_release_is_named_as_such_and_kept(cli, table):
    (run,) = sb.evaluate("dial.py", "toy").runs
    sb.evaluate("erm", "toy")
    edit(run.path / "record.json", lambda record: record.update(format_version=99, more=1))
    before = (run.path / "record.json").read_bytes()
    rows, said = table()
    assert list(rows) == ["erm"]
    for text in (said, cli("evaluate", "--method", "dial.py", *TOY, status=2).err):
        assert "format version 99, which is newer" in text
        assert "damaged" not in text
    assert (run.path / "record.json").read_bytes() == before


def test_every_kind_of_file_says_when_it_is_newer(cli, submit):
    cli(*TUNE)
    entry = folder_in(submit("dial.py")) / "submission.json"
    cli("export", "toy", "data")
    Path("study.toml").write_text("format_version = 99\nmore = 1")
    Path("images.toml").write_text("format_version = 99\nmore = 1")
    commands = {
        entry: ("submit", "--method", "dial.py", *TOY),
        Path("results/toy@1/dial/tuning.json"): ("submit", "--method", "dial.py", *TOY),
        Path("data/shortbench.json"): ("download", "data"),
        Path("study.toml"): ("sweep", "study.toml"),
        Path("images.toml"): ("download", "images.toml"),
    }
    for path, command in commands.items():
        if path.suffix == ".json":
            edit(path, lambda content: content.update(format_version=99, more=1))
        assert f"{path} has format version 99, which is newer" in cli(*command, status=2).err


@pytest.mark.parametrize("damage", [lambda t: t[:50], lambda t: t.replace("9.0", "8.0")])
def test_a_damaged_search_spoils_only_its_own_row(cli, table, damage):
    cli(*TUNE)
    for method in ("dial.py", "erm"):
        sb.evaluate(method, "toy")
    log = Path("results/toy@1/dial/tuning.json")
    log.write_text(damage(log.read_text()))
    rows, said = table()
    assert (list(rows), str(log) in said) == (["erm"], True)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda f: edit(f / "submission.json", lambda s: s.update(runs=s["runs"][:1])),
        lambda f: edit(
            f / "submission.json", lambda s: s["runs"][0]["metrics"].update(id_accuracy=0)
        ),
        lambda f: (f / "submission.json").write_text("{"),
    ],
)
def test_a_faulty_entry_is_named_and_not_ranked(cli, submit, table, spoil):
    submit("erm")
    folder = folder_in(submit("dial.py"))
    spoil(folder)
    assert f"{folder} is left out" in cli("leaderboard").err
    page = Path("leaderboards/toy@1.md").read_text("utf-8")
    assert ("[erm]" in page, "[dial]" in page) == (True, False)
    rows, said = table("--out", "empty")
    assert (list(rows), folder.name in said) == (["erm"], True)


@pytest.mark.parametrize("name", ["a copy", "z copy"])
def test_a_copied_entry_counts_once(cli, submit, table, name):
    folder = folder_in(submit("dial.py"))
    copy = shutil.copytree(folder, folder.with_name(name))
    assert f"{copy} is left out. It is the same entry as {folder.name}" in cli("leaderboard").err
    assert Path("leaderboards/toy@1.md").read_text("utf-8").count("[dial]") == 1
    assert "same entry" in cli("verify", copy, status=1).out
    cli("verify", folder)
    assert len(cli("table", *TOY, "--out", "empty", "--format", "csv").out.splitlines()) == 2


MORTAL = DIAL.replace(
    "        return sb.Predictor(Rule(self.shape))",
    """        if task.seed == FIRST_SEED:
            return sb.Predictor(lambda x: torch.eye(3)[[0] * len(x)])
        return sb.Predictor(Rule(9))""",
)


@pytest.mark.slow
def test_every_view_of_a_score_names_its_dead_runs(cli, submit, table):
    Path("dial.py").write_text(MORTAL.replace("FIRST_SEED", str(derive(0, 0))))
    verdict = cli("compare", "dial.py", "erm", *TOY).out
    assert "dial.py has collapsed models in 1 of 3 runs" in verdict
    assert "erm has dead" not in verdict
    assert "no clear difference" in verdict
    assert "--data-seeds" not in verdict
    assert json.loads(cli("compare", "dial.py", "erm", *TOY, "--json").out)["dead_runs"] == [1, 0]
    assert {name: row["dead_runs"] for name, row in table()[0].items()} == {"dial": "1", "erm": "0"}
    for style in ("markdown", "latex"):
        assert cli("table", *TOY, "--format", style).out.count("3 (1 with collapsed models)") == 1
    assert sb.load_results().groupby("method")["failed_members"].sum().to_dict() == {
        "dial": 1,
        "erm": 0,
    }
    assert "With collapsed models, and counted in every figure: 1." in Path(
        cli("report").out.strip()
    ).read_text("utf-8")
    submit("dial.py")
    cli("leaderboard")
    assert "a model predicted only one class in 1 of 3 runs" in Path(
        "leaderboards/README.md"
    ).read_text("utf-8")
    assert "a model predicted only one class in 1 of 3 runs" in Path(
        "leaderboards/toy@1.md"
    ).read_text("utf-8")
    header, _, *lines = cli(*TUNE).out.splitlines()
    assert ("collapsed models" in header, [line.split()[2] for line in lines]) == (True, ["1", "1"])


def test_table_takes_a_method_as_compare_does(table):
    for method in ("dial.py:shape=9", "dial.py:shape=1", "erm", "erm:loss=mse"):
        sb.evaluate(method, "toy")
    assert list(table("dial.py:shape=9", "erm:loss=cross_entropy")[0]) == ["erm", "dial:shape=9.0"]
    assert list(table("dial.py:dial,shape=1.0")[0]) == ["dial:shape=1.0"]
    assert len(table("erm")[0]) == len(table("dial.py")[0]) == 2


def test_hints_can_be_pasted(cli, submit):
    place = ("--leaderboards", "my boards")
    submit("dial.py", *place)
    assert "Verified 1 submission." in cli("verify", "my boards").out
    assert (
        "`shortbench leaderboard 'my boards'`"
        in cli("leaderboard", "my boards", "--check", status=1).err
    )
    cli("leaderboard", "my boards")
    cli("leaderboard", "my boards", "--check")


@pytest.mark.parametrize("authors", ["山田\u3000太郎", "J.\u00a0Doe", "\u06a9\u200c\u062a"])
def test_a_name_may_have_any_space(cli, submit, authors):
    entry = folder_in(submit("dial.py", "--authors", authors)) / "submission.json"
    assert json.loads(entry.read_bytes())["credit"]["authors"] == authors
    for broken in ("a\nb", "a\u2028b"):
        refusal = cli("submit", "--method", "dial.py", *TOY, "--authors", broken, status=2)
        assert "one line" in refusal.err
