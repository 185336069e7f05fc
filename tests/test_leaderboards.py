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
from frames import board_of, scores
from shortbench.data.registry import DATASETS, Family
from shortbench.methods.registry import METHODS
from shortbench.reports.leaderboards.dataset_page import DatasetPage
from shortbench.reports.leaderboards.rendering import render
from shortbench.results.evidence import checksum
from shortbench.results.exposure import Tuning
from shortbench.results.gains import Gain
from shortbench.submissions.verifying import Verifier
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
def test_verify_names_the_cause(submit, cli, cause, tmp_path_factory):
    sound = tmp_path_factory.getbasetemp() / "one_submission"
    if not sound.exists():
        submit("dial.py", "--leaderboards", sound)
    (folder,) = shutil.copytree(sound, ROOT).glob("submissions/*/*")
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
        part.partition("</h2>")[0].replace(", fixed hyperparameters", ""): [
            [
                html.unescape(re.sub(notes, "", cell)).replace("\xa0", " ")
                for cell in re.findall("<td.*?>(.*?)</td>", row)
            ]
            for row in part.split("<tr>")[2:]
            if "<td>Chance</td>" not in row
        ]
        for part in page.split("<h2>")[1:]
    }


def write_page(*frames):
    ROOT.mkdir()
    page = render("dataset", page=DatasetPage(board_of(*frames), ROOT))
    (ROOT / "toy@1.md").write_text(page)


def test_tiers_ranks_and_entries_that_stand_apart():
    def by_hand(on):
        return Tuning(on=on, trials=0, by_hand=True)

    write_page(
        scores("grouped", 0.8, 0.8, 0.8, tier="informed"),
        scores("erm", 0.5, 0.6, 0.7),
        scores("a", 0.9, 0.8, 1, tuning=by_hand("ood_validation")),
        scores("b", 0.8, 0.9, 0.9, tuning=by_hand("validation")),
        scores("selected", 0.6, 0.5, 0.7, select="ood_validation"),
        scores("peeked", 1, 1, 1, tuning=by_hand("test")),
        scores("short", 0.7, 0.9),
        scores("erm", 0.5, 0.6, 0.7, recipe=SPEC.recipe.replace(epochs=1)),
        scores("strayed", 1, 1, 1, canonical=False, data="b"),
    )
    tables = sections()
    assert {title: [row[:2] for row in rows] for title, rows in tables.items() if rows} == {
        "No group labels": [["1", "erm"]],
        "Group labels for validation": [["1", "a"], ["2 ≈", "b"], ["3", "selected"], ["", "erm"]],
        "Group labels or shifted data for training": [["1", "grouped"], ["", "erm"]],
        "No group labels (non-canonical data b0000000)": [["1", "strayed"]],
        "Not ranked": [
            ["off the protocol: recipe.epochs=1", "erm"],
            ["tuned on test data", "peeked"],
            ["too few seeds: 2 of 3", "short"],
        ],
    }
    assert [row[5] for row in tables["Group labels for validation"][:3]] == [
        "shifted validation data",
        "no side information",
        "shifted validation data, with member selection",
    ]
    # The gains are 0.3, 0.2 and 0.1, whose deviation is 0.1, and t is 4.303. Then 0.2 and 0.3.
    assert tables["Group labels or shifted data for training"][0][3] == "+20.0 ± 24.8"
    assert tables["Not ranked"][2][3] == "+25.0 ± 63.5 (80.0 − 55.0)"
    assert tables["No group labels (non-canonical data b0000000)"][0][3] == ""


def test_the_front_page_names_no_winner_that_the_datasets_page_does_not_rank_first():
    erm, sure = scores("erm", 0.5, 0.6, 0.7), scores("sure", 0.6, 0.7, 0.8)
    winners = [
        DatasetPage(board_of(erm, sure, *more), ROOT).winners()[0][2]
        for more in ([], [scores("lucky", 1, 0.6, 0.9)])
    ]
    assert winners == ["sure", "none: lucky is first, but does not beat chance"]


def test_what_submit_declares_decides_the_tier_and_compare_has_the_pages_gain(submit, cli):
    submit("erm")
    submit("dial.py:shape=8", "--tuned-on", "validation")
    submit("dial.py:shape=6", "--tuned-on", "test")
    submit("deep_ensemble:members=2", "--select", "ood_validation", "--tuned-on", "nothing")
    cli("verify")
    cli("leaderboard")
    tables = sections()
    assert {title: [row[1] for row in rows] for title, rows in tables.items() if rows} == {
        "No group labels": ["erm"],
        "Group labels for validation": ["dial:shape=8.0", "deep_ensemble:members=2", "erm"],
        "Not ranked": ["dial:shape=6.0"],
    }
    compared = json.loads(cli("compare", "dial.py:shape=8", "--dataset", "toy", "--json").out)
    gap = Gain(**compared["against"][0]["ood_accuracy"]["difference"])
    assert tables["Group labels for validation"][0][3] == gap.signed()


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
    (row,) = sections()["No group labels"]
    assert row[1].partition(" · ranking score")[0] == name * 2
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
def test_the_committed_leaderboards_are_sound_and_fresh(cli, monkeypatch):
    faults, found = Verifier.faults, {}

    def once(verifier, folder):  # both commands verify every entry
        if folder not in found:
            found[folder] = faults(verifier, folder)
        return found[folder]

    monkeypatch.setattr(Verifier, "faults", once)
    committed = Path(__file__).parents[1] / "leaderboards"
    cli("verify", committed)
    cli("leaderboard", committed, "--check")


def test_the_same_entry_under_other_authors_is_pointed_out_and_kept(submit, cli):
    first, other = submit("dial.py"), submit("dial.py", "--data-seeds", 2)
    out = cli("submit", "--method", "dial.py", "--dataset", "toy", "--authors", "A lab").out
    assert re.findall(r"Note: +(\S+) is the same entry", out) == [str(first)]
    assert first.is_dir()
    assert other.is_dir()
