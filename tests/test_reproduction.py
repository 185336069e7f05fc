"""The script that prints the figures of docs/reproduction.md."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from pandas import DataFrame

import shortbench as sb

SCRIPT = Path(__file__).parents[1] / "tools" / "reproduction.py"
SEEN, UNSEEN = "seen_shuffle_accuracy", "unseen_background_accuracy"


@pytest.fixture
def printed(monkeypatch, capsys):
    def run(runs, **record):
        record = SimpleNamespace(dead_members=[3], **record)
        monkeypatch.setattr(sb, "load_results", lambda: DataFrame(runs))
        monkeypatch.setattr(sb, "load_run", lambda path: SimpleNamespace(record=record))
        monkeypatch.setattr(sys, "argv", [str(SCRIPT)])
        runpy.run_path(str(SCRIPT), run_name="__main__")
        return capsys.readouterr().out

    return run


def ensemble(data_seed, score, shared=False):
    """Its first member is 10 points worse, and its members on average 20."""
    return {
        "dataset": "mnist_cifar_small@1",
        "method": "deep_ensemble",
        "data_seed": data_seed,
        "train_seed": 0,
        "dataset.backgrounds_per_class": 8,
        "method.shared_batches": shared,
        "path": "",
        **dict.fromkeys([SEEN, f"{SEEN}@2", f"{SEEN}@4", f"{SEEN}@8", UNSEEN], score),
        f"{SEEN}@1": score - 0.1,
        f"{UNSEEN}@1": score - 0.3,
        f"subset_mean_{SEEN}@1": score - 0.2,
        f"subset_std_{SEEN}@1": 0.05,
        "member_bfr": 0.4,
        "bfr": 0.3,
    }


def test_differences_are_paired_by_seed_and_variants_kept_apart(printed):
    own = [ensemble(seed, score) for seed, score in enumerate([0.5, 0.6, 0.7, 0.99])]
    shared = [ensemble(seed, score, True) for seed, score in [(2, 0.73), (0, 0.51), (1, 0.62)]]
    text = printed(own + shared)
    # The fourth seed is left out. With three, t = 4.303, and 4.303 × 10 / √3 = 24.8.
    assert "| Small | 8 | 50.0 ± 24.8 | 60.0 ± 24.8 |" in text
    assert "| +10.0 ± 0.0 | 30.0 ± 24.8 | +30.0 ± 0.0 | 3 of 24 |" in text
    assert "| +20.0 ± 0.0 | 5.0 ± 0.0 | 40.0 ± 0.0 | 30.0 ± 0.0 | -10.0 ± 0.0 |" in text
    assert "own batch orders (N = 8) | 62.0 ± 27.3 | 60.0 ± 24.8 | +2.0 ± 2.5 |" in text


def test_two_variants_are_not_averaged(printed):
    with pytest.raises(SystemExit, match="other variants"):
        printed([ensemble(0, 0.5) | {"recipe.epochs": epochs} for epochs in (1, 2)])


def test_only_a_blocks_best_head_counts_on_the_other_blocks(printed):
    heads = {  # The last head is the best on no block.
        "mnist_accuracy": [0.99, 0.5, 0.5, 0.5, 0.9],
        "svhn_accuracy": [0.5, 0.9, 0.5, 0.62, 0.8],
        "fashion_accuracy": [0.55, 0.5, 0.8, 0.5, 0.5],
        "cifar_accuracy": [0.5, 0.5, 0.5, 0.7, 0.5],
    }
    run = {
        "dataset": "collages@1",
        "method": "gradient_diversity",
        "data_seed": 0,
        "train_seed": 0,
        "members": 5,
        "selection": "ood_validation",
        "recipe.model": "mlp",
        "path": "",
    } | {f"selected_{block}": max(scores) for block, scores in heads.items()}
    assert "| 5 | 99.0 | 90.0 | 80.0 | 70.0 | 62.0 |" in printed([run], member_metrics=heads)
