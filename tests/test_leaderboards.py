import html
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

import shortbench as sb
from shortbench.data.registry import DATASETS, Family
from shortbench.methods.registry import METHODS
from shortbench.submissions.evidence import checksum
from toy import DIAL, SPEC, build

ROOT = Path("leaderboards")


@pytest.fixture
def submit(cli):
    Path("dial.py").write_text(DIAL)

    def run(method, *options):
        out = cli("submit", "--method", method, "--dataset", "toy", *options).out
        return Path(out.splitlines()[-1].removeprefix("Wrote "))

    return run


def edit(folder, change):
    path = folder / "submission.json"
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def alter_predictions(folder, cover_up=False):
    path = folder / "predictions.npz"
    arrays = dict(np.load(path))
    arrays["1/0/average/ood"] = sb.get_dataset("toy", 1).split("ood").labels.numpy()
    np.savez(path, **arrays)
    if cover_up:
        edit(
            folder, lambda s: s["files"].update({path.name: checksum(path.name, path.read_bytes())})
        )


def alter_targets(_):
    path = min(ROOT.glob("targets/*"))
    np.savez(path, **dict(np.load(path)) | {"ood/label": np.zeros(60, int)})


def truncate(path):
    path.write_bytes(path.read_bytes()[:200])


def drop_seed(submission):
    submission["runs"].pop()
    submission["data_seeds"] = 2


TAMPERING = {
    "Seeds 1/0: id_accuracy says 0.5": lambda f: edit(
        f, lambda s: s["runs"][1]["metrics"].update(id_accuracy=0.5)
    ),
    "made_up says 1.0": lambda f: edit(f, lambda s: s["runs"][1]["metrics"].update(made_up=1)),
    "seeds 1/0 is missing": lambda f: edit(f, lambda s: s["runs"].pop(1)),
    "2/0 have predictions, but their run was dropped": lambda f: edit(f, drop_seed),
    "seeds 0/0 is repeated": lambda f: edit(f, lambda s: s["runs"].append(s["runs"][0])),
    "predictions.npz has been altered": alter_predictions,
    "but the predictions give 1.0": lambda f: alter_predictions(f, cover_up=True),
    "predictions.npz cannot be read: it is cut short": lambda f: truncate(f / "predictions.npz"),
    "submission.json is cut short": lambda f: truncate(f / "submission.json"),
    "source/dial.py has been altered": lambda f: truncate(f / "source/dial.py"),
    "source/dial.py is missing": lambda f: (f / "source/dial.py").unlink(),
    "not the targets of the data": alter_targets,
    "No such file": lambda f: shutil.rmtree(ROOT / "targets"),
    "schema at runs.0.steps": lambda f: edit(f, lambda s: s["runs"][0].update(steps=-1)),
    "a path inside": lambda f: edit(f, lambda s: s["files"].update({"../x": "0" * 64})),
    "format version 9": lambda f: edit(f, lambda s: s.update(format_version=9)),
    "dataset.noise": lambda f: edit(f, lambda s: s["dataset"]["parameters"].update(noise="x")),
    "test examples of its track": lambda f: edit(f, lambda s: s.update(select="ood_validation")),
    "does not say on what": lambda f: edit(f, lambda s: s["tuning"].update(trials=4)),
}


@pytest.mark.parametrize("cause", TAMPERING)
@pytest.mark.slow
def test_verify_names_the_cause(submit, cli, cause):
    folder = submit("dial.py")
    assert "Verified 1 submission" in cli("verify").out
    TAMPERING[cause](folder)
    assert cause in cli("verify", status=1).out
    assert cause in cli("verify", folder, status=1).out


def test_a_canonical_claim_is_checked_against_the_spec(submit, cli, monkeypatch):
    submit("dial.py")
    pins = [sb.get_dataset("toy", seed).fingerprint[:12] for seed in (0, 1, 7)]
    pinned = Family(SPEC.model_copy(update={"fingerprints": pins}), build)
    monkeypatch.setitem(DATASETS._items, "toy", {1: pinned})
    assert re.findall(r"Data seed (\d) is said to be canonical", cli("verify", status=1).out) == [
        "2"
    ]


def test_verify_runs_no_code_and_accepts_windows_line_ends(submit, cli):
    Path("loud.py").write_text(DIAL + "\nopen('ran', 'w').close()\n")
    folder = submit("loud.py")
    Path("ran").unlink()
    for file in (folder / "source/loud.py", folder / "submission.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    cli("verify")
    cli("leaderboard")
    assert not Path("ran").exists()


def sections():
    """The page's tables by heading, as rendered cells, without the row for chance."""
    page = MarkdownIt("commonmark").enable("table").render((ROOT / "toy@1.md").read_text())
    notes = "<sub>(dead|<strong>collapsed).*|<.*?>"
    return {
        part.partition("</h2>")[0]: [
            [
                html.unescape(re.sub(notes, "", cell)).replace("\xa0", " ")
                for cell in re.findall("<td.*?>(.*?)</td>", row)
            ]
            for row in part.split("<tr>")[2:]
            if "<td>Chance</td>" not in row
        ]
        for part in page.split("<h2>")[1:]
    }


def test_an_entry_is_set_against_erm_only_on_the_same_data_and_seeds(submit, cli):
    quiet, two = ("--set", "dataset.noise=5"), ("--data-seeds", 2)
    submit("erm", *two)
    submit("erm", "--set", "recipe.epochs=1")
    submit("dial.py")
    runs = [submit(method, *quiet, *two) / "submission.json" for method in ("dial.py", "erm")]
    cli("leaderboard")
    dial, erm = (
        np.mean([run["metrics"]["ood_accuracy"] for run in json.loads(file.read_text())["runs"]])
        for file in runs
    )
    assert [row[3] for row in sections()["Blind"]] == [""]
    (gap,) = (row[3] for row in sections()["Not ranked"] if row[1] == "dial")
    assert gap.startswith(f"{100 * (dial - erm):+z.1f} ± ")


@pytest.mark.slow
def test_tiers_ranks_and_entries_that_stand_apart(submit, cli):
    Path("grouped.py").write_text(
        DIAL.replace('"dial"', '"grouped"').replace(
            "    shape: float = 0", '    uses = {"groups"}\n    shape: float = 9'
        )
    )
    submit("grouped.py")
    submit("erm")
    for shape in (8, 9):
        submit(f"dial.py:shape={shape}", "--tuned-on", "validation")
    submit("dial.py:shape=7", "--tuned-on", "ood_validation")
    submit("dial.py:shape=6", "--tuned-on", "test")
    submit("dial.py", "--data-seeds", 2)
    submit("erm", "--set", "recipe.epochs=1")
    submit("deep_ensemble", "--select", "ood_validation")
    cli("verify")
    cli("leaderboard")
    tables = sections()
    assert {title: [row[:2] for row in rows] for title, rows in tables.items() if rows} == {
        "Blind": [["1", "erm"]],
        "Validated": [
            ["1", "dial:shape=7.0"],
            ["2 ≈", "dial:shape=8.0"],
            ["3 ≈", "dial:shape=9.0"],
            ["4", "deep_ensemble"],
            ["", "erm"],
        ],
        "Informed": [["1", "grouped"], ["", "erm"]],
        "Not ranked": [
            ["too few seeds: 2 × 1 of 3 × 1", "dial"],
            ["tuned on test data", "dial:shape=6.0"],
            ["off the protocol: recipe.epochs=1", "erm"],
        ],
    }
    assert [row[5] for row in tables["Validated"][:4]] == [
        "shifted validation data",
        "no side information",
        "no side information",
        "shifted validation data, with member selection",
    ]
    compared = json.loads(cli("compare", "grouped.py", "erm", "--dataset", "toy", "--json").out)
    gap = compared["against"][0]["ood_accuracy"]["difference"]
    assert (
        tables["Informed"][0][3]
        == f"{100 * gap['mean']:+.1f} ± {100 * (gap['high'] - gap['mean']):.1f}"
    )


def test_non_canonical_data_ranks_in_a_table_of_its_own(submit, cli):
    submit("erm")
    edit(submit("dial.py"), lambda s: s["dataset"].update(canonical=False))
    cli("leaderboard")
    usual, marked, _ = sections().items()
    ranked = [[row[1] for row in rows if row[0]] for _, rows in (usual, marked)]
    assert ranked == [["erm"], ["dial"]]
    assert "non-canonical" in marked[0]


def test_a_rows_command_gives_its_numbers(submit, cli):
    folder = submit("dial.py:shape=0.9", "--tuned-on", "nothing", "--set", "recipe.epochs=1")
    cli("leaderboard")
    (command,) = re.findall(r"^shortbench (evaluate .*)$", (ROOT / "toy@1.md").read_text(), re.M)
    METHODS._origins.pop("dial@1")
    rerun = json.loads(cli(*shlex.split(command), "--out", "empty", "--json").out)["runs"]
    stated = json.loads((folder / "submission.json").read_text())["runs"]
    assert [r["metrics"]["ood_accuracy"] for r in rerun] == [
        r["metrics"]["ood_accuracy"] for r in stated
    ]


def test_generating_twice_gives_the_same_bytes_and_check_sees_staleness(submit, cli):
    def generate():
        for file in ROOT.glob("*.*"):
            file.unlink()
        cli("leaderboard")
        return {file.name: file.read_bytes() for file in ROOT.glob("*.*")}

    folder = submit("dial.py")
    assert generate() == generate()
    assert set(generate()) == {"README.md", "toy@1.md", "toy@1.png"}
    cli("leaderboard", "--check")
    other = submit("erm")
    assert "toy@1.png" in cli("leaderboard", "--check", status=1).err
    for gone in (folder, other):
        shutil.rmtree(gone)
    cli("leaderboard")
    assert [file.name for file in ROOT.glob("*.*")] == ["README.md"]


def test_a_readme_of_someone_elses_is_left_alone(cli):
    Path("README.md").write_text("mine")
    assert "would be lost" in cli("leaderboard", ".", status=2).err
    assert Path("README.md").read_text() == "mine"


@pytest.mark.parametrize(
    "name", ["a|b", "<script>alert(1)</script>", "../../up", "=SUM(1)", "[x](y) `*$a_{$*` ```"]
)
def test_a_name_stays_text(submit, cli, name):
    Path("odd.py").write_text(DIAL.replace('"dial"', repr(name)))
    folder = submit("odd.py", "--authors", name)
    assert folder.resolve().parent == (ROOT / "submissions/toy@1").resolve()
    assert sb.load_results()["path"].map(lambda path: len(Path(path).parts)).tolist() == [4] * 3
    cli("verify")
    cli("leaderboard")
    (row,) = sections()["Blind"]
    assert row[1] == name * 2
    for text in (
        (ROOT / "toy@1.md").read_text(),
        (ROOT / "README.md").read_text(),
        cli("table", "--dataset", "toy").out,
    ):
        assert "<script" not in MarkdownIt().render(text)
    assert "\n=" not in cli("table", "--dataset", "toy", "--format", "csv").out
    assert not re.search(
        r"[|]|<script|(?<!\\)_",
        cli("table", "--dataset", "toy", "--format", "latex").out.split("\n", 1)[1],
    )


UNSTABLE = """
import shortbench as sb

@sb.register_method("unstable")
class Unstable(sb.Method):
    def fit(self, task):
        sound, helper, twice, revived = (task.new_model() for _ in range(4))
        for model in (helper, twice, twice, revived):
            sb.train(model, task, objective=lambda model, batch: model(batch.x).sum() / 0)
        sb.train([sound, revived], task)  # From zero weights, only its last bias can learn.
        return sb.Predictor([sound, twice, revived])
"""


@pytest.mark.filterwarnings("ignore:The loss stopped being finite")
def test_each_failed_member_of_the_predictor_counts_once(submit):
    Path("unstable.py").write_text(UNSTABLE)
    submission = json.loads((submit("unstable.py") / "submission.json").read_text())
    assert [run["failed_members"] for run in submission["runs"]] == [2, 2, 2]


def test_submitting_again_replaces_the_entry(submit):
    assert submit("dial.py") == submit("dial.py") != submit("dial.py", "--authors", "Another lab")
    assert len(list(ROOT.glob("targets/*"))) == 3


@pytest.mark.slow
def test_the_committed_leaderboards_are_sound_and_fresh(cli):
    committed = Path(__file__).parents[1] / "leaderboards"
    cli("verify", committed)
    cli("leaderboard", committed, "--check")


def test_the_same_entry_under_other_authors_is_pointed_out_and_kept(submit, cli):
    first, other = submit("dial.py"), submit("dial.py", "--data-seeds", 2)
    out = cli("submit", "--method", "dial.py", "--dataset", "toy", "--authors", "A lab").out
    assert re.findall(r"Note: +(\S+) is the same entry", out) == [str(first)]
    assert first.is_dir()
    assert other.is_dir()
