"""Prints the figures of docs/reproduction.md, as far as a store has the runs that it lists.

    python tools/reproduction.py [STORE]

Unlike `shortbench report`, it gives Student-t intervals, on which a verdict can rest.
"""

import sys
from pathlib import Path

from pandas import DataFrame

from shortbench.datasets.registry import find_dataset
from shortbench.reports.studies.cells import Cell, cells_of
from shortbench.results.current import current_runs
from shortbench.results.tables import Table, as_markdown
from shortbench.runs.stored import Run
from shortbench.scoring.intervals import difference, estimate

N = "dataset.backgrounds_per_class"
SEEN, UNSEEN = "seen_shuffle_accuracy", "unseen_background_accuracy"
BLOCKS = [f"{block}_accuracy" for block in ("mnist", "svhn", "fashion", "cifar")]
WORLDS = {"Small": "mnist_cifar_small@1", "Full": "mnist_cifar@1"}


def pick(cells: list[Cell], method: str, changes: dict) -> dict[int, Cell]:
    """By N: the cells that depart from the defaults in `changes`, and in nothing else but N."""
    return {
        cell.settings[N]: cell
        for cell in sorted(cells, key=lambda cell: cell.settings[N])
        if (cell.method.name, cell.select) == (method, None)
        and {key: value for key, value in cell.changes.items() if key != N} == changes
    }


def gap(first: dict, second: dict) -> str:
    return estimate(difference(first, second)).signed()


def show(title: str, rows: list[dict]) -> None:
    if rows:
        print(f"{title}\n\n{as_markdown(Table([*rows[0]], [[*row.values()] for row in rows]))}\n")


def ensembles(worlds: dict[str, list[Cell]]) -> None:
    accuracy, reliance = [], []
    for world, cells in worlds.items():
        losses = {world: {}, f"{world}, cross-entropy": {"method.loss": "cross_entropy"}}
        for title, changes in losses.items():
            for n, cell in pick(cells, "deep_ensemble", changes).items():
                of, place = cell.values, {"World": title, "N": n}
                dead = sum(run.failed_members for run in cell.runs.values())
                accuracy.append(
                    place
                    | {f"M = {m}": estimate(of(SEEN, m)) for m in cell.sizes}
                    | {
                        "Gain": gap(of(SEEN), of(SEEN, 1)),
                        "Unseen, M = 1": estimate(of(UNSEEN, 1)),
                        "Unseen, gain": gap(of(UNSEEN), of(UNSEEN, 1)),
                        "Dead members": f"{dead} of {cell.members * len(cell.runs)}",
                    }
                )
                reliance.append(
                    place
                    | {
                        "Members' accuracy": estimate(of(f"subset_mean_{SEEN}", 1)),
                        "Gain over that": gap(of(SEEN), of(f"subset_mean_{SEEN}", 1)),
                        "Members' spread": estimate(of(f"subset_std_{SEEN}", 1)),
                        "Members' BFR": estimate(of("member_bfr")),
                        "Ensemble's BFR": estimate(of("bfr")),
                        "Change in BFR": gap(of("bfr"), of("member_bfr")),
                    }
                )
    show("Accuracy of the first M members", accuracy)
    show("Ensembles against the mean of their members", reliance)


def controls(small: list[Cell], full: list[Cell]) -> None:
    def at(n, method="deep_ensemble", changes=None, metric=SEEN, size=None, cells=small) -> dict:
        cell = pick(cells, method, changes or {}).get(n)
        return cell.values(metric, size) if cell else {}

    wrn = {"method.members": 2, "recipe.model": "wrn"}
    shared, digits = {"method.shared_batches": True}, {"dataset.input_mode": "digit_only"}
    pair, deep = (16, "deep_ensemble", wrn), (16, "param_matched", wrn)
    unseen = at(8, metric=UNSEEN, cells=full)
    pairs = {
        "Unseen, shuffled backgrounds (Full, N = 8)": (unseen, at(8, cells=full)),
        "Digits only, on backgrounds (N = 8)": (at(8, "erm", digits), at(8, size=1)),
        "Shared, own batch orders (N = 8)": (at(8, changes=shared), at(8)),
        "One wide LeNet, 8 LeNets (N = 8)": (at(8, "param_matched"), at(8)),
        "2 × WRN-16-1, one (N = 16)": (at(*pair), at(*pair, size=1)),
        "WRN-28-1, 2 × WRN-16-1 (N = 16)": (at(*deep), at(*pair)),
        "The same two, ID accuracy": (at(*deep, "id_accuracy"), at(*pair, "id_accuracy")),
    }
    rows = []
    for title, (a, b) in pairs.items():
        if both := a.keys() & b.keys():
            first, second = (estimate({seeds: own[seeds] for seeds in both}) for own in (a, b))
            rows.append({"": title, "First": first, "Second": second, "Difference": gap(a, b)})
    show("Controls", rows)


def elsewhere(member_metrics: dict) -> float:
    """The highest accuracy that any block's best head has on another block."""
    scores = DataFrame(member_metrics)[BLOCKS]
    return max(scores.loc[head].drop(block).max() for block, head in scores.idxmax().items())


def heads(runs: list[Run]) -> None:
    records = {
        (r.record.members, r.record.setup.data_seed, r.record.setup.train_seed): r.record
        for r in runs
    }
    rows = [
        {"Heads": cell.members}
        | {block: cell.score(block) for block in BLOCKS}
        | {
            "On another block": estimate(
                {k: elsewhere(records[cell.members, *k].member_metrics) for k in cell.runs}
            )
        }
        for cell in cells_of(find_dataset("collages@1").spec, runs, estimate)
    ]
    show("Selected heads on collages", rows)


def has_default_heads(run: Run) -> bool:
    setup, spec = run.record.setup, find_dataset("collages@1").spec
    usual = (setup.recipe, setup.dataset.parameters) == (spec.recipe, dict(spec.parameters))
    only_size = set(setup.method.changed) <= {"members"}
    return setup.method.name == "gradient_diversity" and bool(setup.select) and usual and only_size


def main(store: str = "results") -> None:
    def runs_on(dataset: str) -> list[Run]:
        return current_runs(Path(store), find_dataset(dataset).spec)

    worlds = {
        title: cells_of(
            find_dataset(name).spec,
            [r for r in runs_on(name) if r.record.setup.data_seed < 3],
            estimate,
        )
        for title, name in WORLDS.items()
    }
    ensembles(worlds)
    controls(worlds["Small"], worlds["Full"])
    heads(list(filter(has_default_heads, runs_on("collages@1"))))


if __name__ == "__main__":
    main(*sys.argv[1:2])
