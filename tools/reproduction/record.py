"""Copies the scores that docs/reproduction.md rests on from a store into runs.csv.

    python tools/reproduction/record.py STORE [CSV]

A submission has no scores of single members, and a store is too large to commit. Rows that the
store lacks are kept, so the study can be run in parts.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from shortbench.data.registry import find_dataset
from shortbench.reports.studies.configurations import configurations_of
from shortbench.results.current import by_configuration, current_runs
from shortbench.runs.records import RunRecord
from shortbench.scoring.intervals import estimate
from shortbench.support.settings import setting_text

RUNS = Path(__file__).with_name("runs.csv")
DATASETS = ["mnist_cifar@1", "mnist_cifar_small@2", "collages@1"]
KEY = ["dataset", "method", "settings", "n", "data_seed", "train_seed"]
N = "dataset.backgrounds_per_class"
BLOCKS = [f"{block}_accuracy" for block in ("mnist", "svhn", "fashion", "cifar")]
METRICS = [
    "id_accuracy",
    "subset_mean_id_accuracy@1",
    "seen_shuffle_accuracy",
    "seen_shuffle_accuracy@1",
    *(f"subset_mean_seen_shuffle_accuracy@{size}" for size in (1, 2, 4)),
    "subset_std_seen_shuffle_accuracy@1",
    "unseen_background_accuracy",
    "subset_mean_unseen_background_accuracy@1",
    "bfr",
    "member_bfr",
    *BLOCKS,
    "on_another_block",
]


def on_another_block(record: RunRecord) -> dict[str, float]:
    """The highest accuracy that any block's best head has on another block."""
    if record.members == 1 or BLOCKS[0] not in record.member_metrics:
        return {}
    scores = pd.DataFrame(record.member_metrics)[BLOCKS]
    best = scores.idxmax().items()
    return {"on_another_block": max(scores.loc[head].drop(block).max() for block, head in best)}


def rows(store: Path, dataset: str) -> Iterator[dict]:
    spec = find_dataset(dataset).spec
    for runs in by_configuration(current_runs(store, spec)):
        (cell,) = configurations_of(store, spec, runs, estimate)
        changes = sorted(setting_text(k, v) for k, v in cell.changes.items() if k != N)
        changes += ["selected"] * bool(cell.entry.select)
        configuration = dataset, cell.entry.method.name, " ".join(changes) or "defaults"
        for record in (run.record for run in runs):
            seeds = record.setup.data_seed, record.setup.train_seed
            key = *configuration, cell.settings.get(N, 0), *seeds
            scores = record.metrics | on_another_block(record)
            yield {
                **dict(zip(KEY, key, strict=True)),
                "hardware": record.environment.hardware,
                "members": record.members,
                "dead_members": cell.runs[seeds].failed_members,
                **{name: scores.get(name) for name in METRICS},
            }


def main(store: str, csv: str | Path = RUNS) -> None:
    kept = pd.read_csv(csv) if Path(csv).exists() else None
    new = pd.DataFrame([row for dataset in DATASETS for row in rows(Path(store), dataset)])
    if new.empty:
        sys.exit(f"{store} has no runs on {', '.join(DATASETS)}.")
    if len(twice := new[new.duplicated(KEY)]):
        first = twice.iloc[0]
        sys.exit(f"{store} has {first.method} on {first.dataset} twice, from different sources.")
    table = pd.concat([kept, new.astype(dict.fromkeys(METRICS, float))])
    table = table.drop_duplicates(KEY, keep="last").sort_values(KEY)
    table.to_csv(csv, index=False, float_format="%.6f", lineterminator="\n")
    print(f"{csv} has {len(table)} runs, {len(new)} of them from {store}.")


if __name__ == "__main__":
    main(*sys.argv[1:3])
