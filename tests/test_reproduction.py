"""The scripts behind docs/reproduction.md, and that page's figures."""

import re
import runpy
from pathlib import Path

import pytest

from made_up_store import CPU, setups, write_run
from shortbench.runs.plan import Planner

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / "tools" / "reproduction"
SEEN, UNSEEN = "seen_shuffle_accuracy", "unseen_background_accuracy"
FIGURE = re.compile(r"[+-]?\d+\.\d ± \d+\.\d")


def record(store):
    runpy.run_path(str(TOOLS / "record.py"))["main"](store, "runs.csv")


@pytest.fixture
def printed(capsys):
    def run(csv="runs.csv"):
        runpy.run_path(str(TOOLS / "figures.py"))["main"](csv, "plot.png")
        return capsys.readouterr().out

    return run


def write_ensembles(store, scores, settings, change=lambda setup: setup):
    """The first member is 10 points worse, and the members on average 20."""
    plan = Planner(CPU, None).plan(
        "deep_ensemble", "mnist_cifar_small@2", settings, (len(scores), 1)
    )
    for setup, score in zip(setups(plan), scores, strict=True):
        metrics = {
            SEEN: score,
            f"{SEEN}@1": score - 0.1,
            f"subset_mean_{SEEN}@1": score - 0.2,
            f"subset_mean_{SEEN}@2": score - 0.05,
            f"subset_mean_{SEEN}@4": score,
            f"subset_std_{SEEN}@1": 0.05,
            UNSEEN: score + 0.07,
            f"subset_mean_{UNSEEN}@1": score - 0.23,
            "subset_mean_id_accuracy@1": 0.99,
            "member_bfr": 0.4,
            "bfr": 0.3,
        }
        write_run(Path(store), plan, change(setup), metrics, members=8, dead_members=[3])


def test_differences_are_paired_by_seed_and_variants_kept_apart(printed):
    write_ensembles("results", [0.5, 0.6, 0.7], {})
    write_ensembles("results", [0.51, 0.62, 0.73], {"method.shared_batches": True})
    write_ensembles("results", [0.4, 0.4, 0.4], {"recipe.epochs": 1})
    write_ensembles("results", [0.9, 0.9, 0.9], {}, lambda setup: setup.selecting())
    record("results")
    # With three seeds t = 4.303, and 4.303 × 10 / √3 = 24.8.
    assert [line for line in printed().splitlines() if line.startswith("| Stable")] == [
        "| Stable | 8 | 3 × 1 | 40.0 ± 24.8 | 60.0 ± 24.8 | +20.0 ± 0.0 | 40.0 ± 0.0 "
        "| -10.0 ± 0.0 | +30.0 ± 0.0 | 5.0 ± 0.0 |",
        "| Stable | 8 | 3 | +10.0 ± 0.0 | +15.0 ± 0.0 | 37.0 ± 24.8 | 99.0 ± 0.0 | +7.0 ± 0.0 |",
    ]


def test_another_store_replaces_its_own_runs_and_keeps_the_rest(printed):
    write_ensembles("first", [0.9, 0.9, 0.7], {})
    write_ensembles("second", [0.5, 0.6], {})
    record("first")
    record("second")
    Path("empty").mkdir()
    with pytest.raises(SystemExit, match="empty has no runs"):
        record("empty")
    assert "| Stable | 8 | 3 × 1 | 40.0 ± 24.8 | 60.0 ± 24.8 |" in printed()


def test_runs_that_would_share_a_row_are_refused():
    def on_a_stand_in(setup):
        dataset = setup.dataset.model_copy(update={"canonical": False})
        return setup.model_copy(update={"dataset": dataset, "fingerprint": "f" * 64})

    write_ensembles("results", [0.5], {})
    write_ensembles("results", [0.9], {}, on_a_stand_in)
    with pytest.raises(SystemExit, match="deep_ensemble on mnist_cifar_small@2 twice"):
        record("results")
    assert not Path("runs.csv").exists()


def test_only_a_blocks_best_head_counts_on_the_other_blocks(printed):
    heads = {  # The last head is the best on no block.
        "mnist_accuracy": [0.99, 0.5, 0.5, 0.5, 0.9],
        "svhn_accuracy": [0.5, 0.9, 0.5, 0.62, 0.8],
        "fashion_accuracy": [0.55, 0.5, 0.8, 0.5, 0.5],
        "cifar_accuracy": [0.5, 0.5, 0.5, 0.7, 0.5],
    }
    write_ensembles("results", [0.5], {})
    plan = Planner(CPU, None).plan("gradient_diversity", "collages@1", {}, (1, 1), "ood_validation")
    ranked = {"worst_block_accuracy": 0.5}
    write_run(Path("results"), plan, next(setups(plan)), ranked, members=5, member_metrics=heads)
    record("results")
    assert "best head on another | 62.0 |" in printed()


def test_every_figure_of_the_page_follows_from_committed_files(printed):
    names = "mnist_cifar@1", "mnist_cifar_small@2", "collages@1"
    boards = [ROOT / "leaderboards" / f"{name}.md" for name in names]
    sources = printed(TOOLS / "runs.csv") + "".join(page.read_text("utf-8") for page in boards)
    known = set(FIGURE.findall(sources.replace("&nbsp;", " ")))
    page = (ROOT / "docs" / "reproduction.md").read_text("utf-8").replace("−", "-")
    stated = set(FIGURE.findall(page))
    assert len(stated) > 50
    assert stated - known == set()


def test_the_pages_table_of_ensembles_is_the_printed_one(printed):
    table = printed(TOOLS / "runs.csv").split("Ensembles\n\n")[1].split("\n\n")[0]
    page = (ROOT / "docs" / "reproduction.md").read_text("utf-8").replace("−", "-")
    assert "| Sigmoid | 8 |" in table
    assert f"\n\n{table}\n\n" in page
