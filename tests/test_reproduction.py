"""The script that prints the figures of docs/reproduction.md."""

import runpy
import sys
from pathlib import Path

import pytest

from made_up_store import CPU, setups, write_run
from shortbench.runs.plan import Planner

SCRIPT = Path(__file__).parents[1] / "tools" / "reproduction.py"
STORE = Path("results")
SEEN, UNSEEN = "seen_shuffle_accuracy", "unseen_background_accuracy"


@pytest.fixture
def printed(monkeypatch, capsys):
    def run():
        monkeypatch.setattr(sys, "argv", [str(SCRIPT)])
        runpy.run_path(str(SCRIPT), run_name="__main__")
        return capsys.readouterr().out

    return run


def write_ensembles(scores, settings):
    """The first member is 10 points worse, and the members on average 20."""
    seeds = len(scores), 1
    plan = Planner(CPU, None).plan("deep_ensemble", "mnist_cifar_small@1", settings, seeds)
    for setup, score in zip(setups(plan), scores, strict=True):
        metrics = {
            **dict.fromkeys([SEEN, f"{SEEN}@2", f"{SEEN}@4", f"{SEEN}@8", UNSEEN], score),
            f"{SEEN}@1": score - 0.1,
            f"{UNSEEN}@1": score - 0.3,
            f"subset_mean_{SEEN}@1": score - 0.2,
            f"subset_std_{SEEN}@1": 0.05,
            "member_bfr": 0.4,
            "bfr": 0.3,
        }
        write_run(STORE, plan, setup, metrics, members=8, dead_members=[3])


def test_differences_are_paired_by_seed_and_variants_kept_apart(printed):
    write_ensembles([0.5, 0.6, 0.7, 0.99], {})
    write_ensembles([0.51, 0.62, 0.73], {"method.shared_batches": True})
    write_ensembles([0.4, 0.4, 0.4], {"recipe.epochs": 1})
    text = printed()
    # The fourth seed is left out. With three, t = 4.303, and 4.303 × 10 / √3 = 24.8.
    assert text.count("| Small | 8 |") == 2
    assert "| Small | 8 | 50.0 ± 24.8 | 60.0 ± 24.8 |" in text
    assert "| +10.0 ± 0.0 | 30.0 ± 24.8 | +30.0 ± 0.0 | 3 of 24 |" in text
    assert "| +20.0 ± 0.0 | 5.0 ± 0.0 | 40.0 ± 0.0 | 30.0 ± 0.0 | -10.0 ± 0.0 |" in text
    assert "own batch orders (N = 8) | 62.0 ± 27.3 | 60.0 ± 24.8 | +2.0 ± 2.5 |" in text


def test_only_a_blocks_best_head_counts_on_the_other_blocks(printed):
    heads = {  # The last head is the best on no block.
        "mnist_accuracy": [0.99, 0.5, 0.5, 0.5, 0.9],
        "svhn_accuracy": [0.5, 0.9, 0.5, 0.62, 0.8],
        "fashion_accuracy": [0.55, 0.5, 0.8, 0.5, 0.5],
        "cifar_accuracy": [0.5, 0.5, 0.5, 0.7, 0.5],
    }
    method = "gradient_diversity:members=5"
    plan = Planner(CPU, None).plan(method, "collages@1", {}, (1, 1), "ood_validation")
    best = {f"selected_{block}": max(scores) for block, scores in heads.items()}
    write_run(STORE, plan, next(setups(plan)), best, members=5, member_metrics=heads)
    assert "| 5 | 99.0 | 90.0 | 80.0 | 70.0 | 62.0 |" in printed()
