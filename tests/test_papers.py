"""A paper's table, its references and its figure."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import shortbench as sb
import toy
from shortbench.data.registry import DATASETS
from shortbench.methods.registry import METHODS
from shortbench.reports.papers.lines import Column, Line, best_in
from shortbench.reports.papers.references import dataset_entry, method_entry
from shortbench.reports.titles import DATASET_TITLES, METHOD_TITLES

TOY = ("--dataset", "toy")
NAME = r"my_method & 100% #1 {x} ~^\ [a]"


def line(*scores, **more):
    return Line("", "blind", {}, {"c": {(k, 0): v for k, v in enumerate(scores)}}, {}, **more)


def test_bold_is_for_the_best_and_those_that_pairing_cannot_tell_from_it():
    best, noisy, steady = line(0.5, 0.7, 0.9), line(0.8, 0.3, 0.7), line(0.49, 0.69, 0.889)
    others = [line(1, 1, 1, remarks=["tuned on test data"]), line(1, 1, 1, stand_ins=["c"])]
    assert best_in(Column("c", ""), [steady, noisy, best, *others]) == [noisy, best]
    assert best_in(Column("c", "", higher_is_better=False), [best, steady]) == [steady]
    assert best_in(Column("c", ""), [line(0.1), (one := line(0.2))]) == [one]


def cells(text):
    rows = (row.strip("| ").split(" | ") for row in text.splitlines() if row.startswith("|"))
    return {row[0]: row[1:] for row in rows}


@pytest.fixture
def results(cli):
    Path("dial.py").write_text(toy.DIAL)
    cli("submit", "--method", "erm", *TOY, "--out", "theirs")
    methods = ("erm", "dial.py:shape=9", "group_balanced")
    return [sb.evaluate(method, "toy", data_seeds=3) for method in methods]


def test_one_dataset_has_its_tiers_erm_once_and_paired_differences(results, cli):
    sb.evaluate("erm", "toy", out="one")
    text = cli("table", *TOY, "--name", "dial:shape=9.0=Ours").out
    rows = cells(text)
    assert [name[:6] for name in rows][2:] == ["*Blind", "Ours", "ERM", "*Infor", "Group-"]
    erm, dial, _ = (result.summary["ood_accuracy"] for result in results)
    assert rows["Ours"][0] == f"**{dial}**"
    assert rows["Ours"][1].startswith(f"+{100 * (dial.mean - erm.mean):.1f} ± ")
    assert rows["ERM"][:2] == [str(erm), ""]
    dead = sum(bool(run.dead_members) for run in results[2].runs)
    assert f"‡ Group-balanced (informed) on toy: dead models in {dead} of 3 runs" in text
    assert re.search(r"over 3 seeds.*an MLP", text)
    assert cells(cli("table", *TOY, "--out", "one").out)["ERM"][0] == str(erm)
    assert "Did you mean 'dial'" in cli("table", *TOY, "--name", "dail=Ours", status=2).err


def test_several_datasets_stand_side_by_side(results, cli):
    toy.register_pair()
    twin = sb.evaluate("erm", "twin", data_seeds=2).summary["ood_accuracy"]
    rows = cells(cli("table", *TOY, "--dataset", "twin").out)
    assert rows["Method"] == ["toy", "Against ERM", "twin"]
    assert rows["ERM"] == [str(results[0].summary["ood_accuracy"]), "", str(twin)]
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
    assert [name for name in cells(text) if name[0] not in "*-M"] == [
        "ERM",
        "ERM (tuned)",
        "Group DRO",
    ]
    assert cells(text)["Group DRO"][2].startswith("†")
    assert re.search("over 10 seeds.*frozen ResNet-50.*12 trials", text)
    assert b"/Type3" not in Path("gains.pdf").read_bytes()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_whatever_a_method_is_called(results, cli):
    table = cli("table", *TOY, "--format", "latex", "--name", f"dial={NAME}").out
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(f"{start}\n{table}\n\\end{{document}}\n", "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, stdin=subprocess.DEVNULL)
