"""A paper's table, its references and its figure."""

import errno
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import shortbench as sb
import toy
from frames import board_of, scores
from shortbench.data.registry import DATASETS
from shortbench.methods.registry import METHODS
from shortbench.reports.papers.naming import titles_in
from shortbench.reports.papers.paper_table import PaperTable
from shortbench.reports.papers.references import dataset_entry, method_entry, write_bibtex
from shortbench.reports.titles import DATASET_TITLES, METHOD_TITLES
from shortbench.results.exposure import Tuning

TOY = ("--dataset", "toy")
NAME = r"my_method & 100% #1 {x} ~^\ [a]"


def cells(text):
    rows = (row.strip("| ").split(" | ") for row in text.splitlines() if row.startswith("|"))
    return {row[0]: row[1:] for row in rows}


@pytest.fixture
def results(cli):
    Path("dial.py").write_text(toy.DIAL.replace("float = 0", "float = 9"))
    cli("submit", "--method", "erm", *TOY, "--out", "theirs")
    methods = ("erm", "dial.py", "group_balanced")
    return [sb.evaluate(method, "toy", data_seeds=3) for method in methods]


def test_one_dataset_has_its_tiers_erm_once_and_paired_differences(results, cli):
    sb.evaluate("erm", "toy", out="one")
    text = cli("table", *TOY, "--name", "dial=Ours").out
    rows = cells(text)
    assert [name[:8] for name in rows][2:] == [*("*No grou", "Ours", "ERM", "*Group l", "Group-ba")]
    erm, dial, _ = (result.summary["ood_accuracy"] for result in results)
    assert rows["Ours"][0] == f"**{dial}**"
    assert rows["Ours"][1].startswith(f"+{100 * (dial.mean - erm.mean):.1f} ± ")
    assert rows["ERM"][:2] == [str(erm), ""]
    dead = sum(bool(run.dead_members) for run in results[2].runs)
    whose = "‡ Group-balanced (group labels or shifted data for training)"
    assert f"{whose} on toy: a model predicted only one class in {dead} of 3 runs" in text
    assert re.search(r"over 3 seeds.*an MLP", text)
    assert cells(cli("table", *TOY, "--out", "one").out)["ERM"][0] == str(erm)
    assert "Did you mean 'dial'" in cli("table", *TOY, "--name", "dail=Ours", status=2).err


def test_several_datasets_stand_side_by_side(results, cli):
    toy.register_pair()
    twin = sb.evaluate("erm", "twin", data_seeds=2).summary["ood_accuracy"]
    rows = cells(cli("table", *TOY, "--dataset", "twin").out)
    assert rows["Method"] == ["toy", "Against ERM", "twin", "Mean", "Ranking score"]
    on_toy = results[0].summary["ood_accuracy"]
    *by_dataset, mean, _ = rows["ERM"]
    assert by_dataset == [str(on_toy), "", str(twin)]
    assert mean.startswith(f"{50 * (on_toy.mean + twin.mean):.1f} ± ")
    as_csv = cli("table", "erm", *TOY, "--dataset", "twin", "--format", "csv").out
    assert {row.partition(",")[0] for row in as_csv.splitlines()} == {"dataset", "toy@1", "twin@1"}


def test_references_are_added_once_and_the_users_own_are_kept(results, cli):
    mine = b"% caf\xe9\n@misc{ vapnik1991principles ,\n note = {Mine}}"
    Path("refs.bib").write_bytes(mine)
    for _ in range(2):
        latex = cli("table", *TOY, "--format", "latex", "--bibtex", "refs.bib").out
    written = Path("refs.bib").read_bytes()
    assert (written.startswith(mine), written.count(b"@")) == (True, 2)
    assert re.findall(r"cite{(\w+)}", latex) == ["vapnik1991principles", "idrissi2022simple"]
    assert "cite" not in cli("table", *TOY, "--format", "latex").out


def test_every_built_in_method_and_dataset_has_a_title_and_a_reference():
    assert set(filter(method_entry, METHOD_TITLES)) == set(METHODS.names())
    specs = [DATASETS.get(name).spec for name in DATASETS.names() if name != "toy"]
    assert {s.name for s in specs if "@misc" not in dataset_entry(s)} == DATASET_TITLES.keys()


def test_the_committed_core_table_says_its_protocol(cli):
    text = cli("table", "erm", "group_dro", "--suite", "core", "--figure", "gains.pdf").out
    assert [name for name in cells(text) if name[0] not in "*-M"] == ["ERM", "Group DRO"]
    assert "†" in cells(text)["Group DRO"][5]
    assert re.search("over 10 seeds.*frozen ResNet-50.*each seed, a search of 6 trials", text)
    assert b"/Type3" not in Path("gains.pdf").read_bytes()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_whatever_a_method_is_called(results, cli):
    table = cli("table", *TOY, "--format", "latex", "--name", f"dial={NAME}").out
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(f"{start}\n{table}\n\\end{{document}}\n", "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, stdin=subprocess.DEVNULL)


def test_a_value_that_was_set_by_hand_is_neither_tuned_on_validation_data_nor_bold(cli):
    Path("dial.py").write_text(toy.RANGED)
    cli("tune", "--method", "dial.py", *TOY)
    for method in ("erm", "dial.py", "dial.py:shape=8", "dial.py:shape=9"):
        sb.evaluate(method, "toy", data_seeds=2)
    text = cli("table", *TOY, "--name", "dial:shape=9.0=Ours (k=3)").out
    untuned, by_hand = text.split("*Undeclared tuning, fixed hyperparameters*")
    assert ("shape=" in untuned, "Group labels for validation" in text, "**" in by_hand) == (
        False,
        False,
        False,
    )
    assert "Ours (k=3): set by hand." in by_hand


def test_the_figure_marks_what_the_caption_does():
    peeked = scores("peek", 1, 1, 1, tuning=Tuning(on="test", trials=0, by_hand=True))
    ranking = board_of(scores("erm", 0.5, 0.6, 0.7), scores("bug", 0.7, 0.7, 0.7, dead=1), peeked)
    figure = PaperTable(ranking, None, {}).figure()
    assert [label.get_text() for axes in figure.axes for label in axes.get_yticklabels()] == [
        "bug (collapsed or failed runs)",
        "peek (tuned on test data)",
    ]


def test_a_method_does_not_cite_the_dataset_of_its_name():
    latex = PaperTable(board_of(scores("bar", 1, 1, 1)), None, {}).latex(cite=True)
    assert "cite" not in latex


def test_a_title_may_hold_an_equals_sign():
    assert titles_in({"m"}, ["m = Ours (k=3)"]) == {"m": "Ours (k=3)"}


def test_a_full_disk_leaves_the_users_references_whole(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("refs.bib").write_text("@misc{mine}")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(sb.ShortbenchError, match="is full"):
        write_bibtex(Path("refs.bib"), [method_entry("erm")])
    assert Path("refs.bib").read_text() == "@misc{mine}"


def test_references_go_to_a_new_folder_and_never_into_utf_16():
    write_bibtex(Path("paper/refs.bib"), [method_entry("erm")])
    assert Path("paper/refs.bib").read_text("utf-8").strip() == method_entry("erm").strip()
    Path("wide.bib").write_text("@misc{mine}", "utf-16")
    with pytest.raises(sb.ShortbenchError, match="UTF-16"):
        write_bibtex(Path("wide.bib"), [method_entry("erm")])


def test_a_redirected_table_is_utf_8_whatever_the_code_page(cli, monkeypatch):
    written = io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252", write_through=True))
        cli("table", "lisa", "--dataset", "colored_mnist@2")
        assert "±" in written.getvalue().decode("utf-8")


def test_only_the_same_configuration_stands_once_and_namesakes_are_told_apart():
    after_a_grid = Tuning(on="ood_validation", trials=2, by_hand=False)
    ranking = board_of(
        scores("n", 0.9, 0.9, 0.9, authors="A"),
        scores("n", 0.8, 0.8, 0.8, authors="B", code="d"),
        scores("n", 0.7, origin="yours"),
        scores("erm", 0.6, 0.6, 0.6, tier="validated"),
        scores("erm", 0.5, 0.5, 0.5, tuning=after_a_grid, origin="yours"),
        scores("b", 0.9, 0.9, 0.9, tier="informed"),
        scores("b", 0.4, 0.4, 0.4, uses=("groups",), origin="yours"),
    )
    titles = [name for name in cells(PaperTable(ranking, None, {}).markdown()) if name[0] != "*"]
    assert titles[2:] == ["n (A)", "n (B)", "ERM (tuned)", "ERM", "b (tuned)", "b"]
