"""Prints the figures of docs/reproduction.md, as far as a store has the runs that it lists.

    python tools/reproduction.py [STORE]

Unlike `shortbench report`, it gives Student-t intervals, on which a verdict can rest.
"""

import sys

from pandas import DataFrame, Series

import shortbench as sb
from shortbench.reports.markup import markdown_table
from shortbench.scoring.intervals import estimate

N = "dataset.backgrounds_per_class"
SEEN, UNSEEN = "seen_shuffle_accuracy", "unseen_background_accuracy"
BLOCKS = [f"{block}_accuracy" for block in ("mnist", "svhn", "fashion", "cifar")]
WORLDS = {"Small": "mnist_cifar_small@1", "Full": "mnist_cifar@1"}
USUAL = {
    "method.loss": None,
    "method.shared_batches": False,
    "dataset.input_mode": "composite",
    "recipe.model": "lenet",
    "selection": None,
}
COLUMNS = ["dataset", "method", "data_seed", "train_seed", "members", N, *USUAL]
COLUMNS += [SEEN, f"{SEEN}@1", UNSEEN, "id_accuracy"]
"""What the tables look up even if no run in the store has it."""


def pick(runs: DataFrame, method: str, settings: dict | None = None) -> DataFrame:
    """Indexed by seeds, so that a difference between two picks is paired."""
    runs = runs[runs["method"] == method]
    usual = {key: value for key, value in USUAL.items() if runs[key].notna().any()}
    for key, value in (usual | (settings or {})).items():
        runs = runs[runs[key].isna() if value is None else runs[key] == value]
    return runs.set_index(["data_seed", "train_seed"])


def mean(values: Series, signed: bool = False) -> str:
    if values.index.has_duplicates:
        sys.exit("The store has other variants of these runs. Use one with the listed runs alone.")
    result = estimate(values.dropna().to_dict())
    return result.signed() if signed else str(result)


def gap(first: Series, second: Series) -> str:
    return mean(first - second, signed=True)


def show(title: str, rows: list[dict]) -> None:
    if rows:
        cells = [list(map(str, row.values())) for row in rows]
        print(f"{title}\n\n{markdown_table(list(rows[0]), cells)}\n")


def ensembles(worlds: dict[str, DataFrame]) -> None:
    accuracy, reliance = [], []
    for world, runs in worlds.items():
        for loss, title in ((None, world), ("cross_entropy", f"{world}, cross-entropy")):
            own = pick(runs, "deep_ensemble", {"method.loss": loss})
            for n, r in own.groupby(N):
                place, alone = {"World": title, "N": int(n)}, r[f"subset_mean_{SEEN}@1"]
                records = [sb.load_run(path).record for path in r["path"]]
                accuracy.append(
                    place
                    | {f"M = {m}": mean(r[f"{SEEN}@{m}"]) for m in (1, 2, 4, 8)}
                    | {
                        "Gain": gap(r[SEEN], r[f"{SEEN}@1"]),
                        "Unseen, M = 1": mean(r[f"{UNSEEN}@1"]),
                        "Unseen, gain": gap(r[UNSEEN], r[f"{UNSEEN}@1"]),
                        "Dead members": f"{sum(len(x.dead_members) for x in records)} "
                        f"of {8 * len(r)}",
                    }
                )
                reliance.append(
                    place
                    | {
                        "Members' accuracy": mean(alone),
                        "Gain over that": gap(r[SEEN], alone),
                        "Members' spread": mean(r[f"subset_std_{SEEN}@1"]),
                        "Members' BFR": mean(r["member_bfr"]),
                        "Ensemble's BFR": mean(r["bfr"]),
                        "Change in BFR": gap(r["bfr"], r["member_bfr"]),
                    }
                )
    show("Accuracy of the first M members", accuracy)
    show("Ensembles against the mean of their members", reliance)


def controls(small: DataFrame, full: DataFrame) -> None:
    def at(n: int, method: str = "deep_ensemble", settings: dict | None = None) -> DataFrame:
        return pick(small, method, {N: n} | (settings or {}))

    wrn, first = {"recipe.model": "wrn"}, f"{SEEN}@1"
    shared, digits = {"method.shared_batches": True}, {"dataset.input_mode": "digit_only"}
    lenets, pair, deep = at(8), at(16, settings=wrn), at(16, "param_matched", wrn)
    large = pick(full, "deep_ensemble", {N: 8})
    pairs = {
        "Unseen, shuffled backgrounds (Full, N = 8)": (large[UNSEEN], large[SEEN]),
        "Digits only, on backgrounds (N = 8)": (at(8, "erm", digits)[SEEN], lenets[first]),
        "Shared, own batch orders (N = 8)": (at(8, settings=shared)[SEEN], lenets[SEEN]),
        "One wide LeNet, 8 LeNets (N = 8)": (at(8, "param_matched")[SEEN], lenets[SEEN]),
        "2 × WRN-16-1, one (N = 16)": (pair[SEEN], pair[first]),
        "WRN-28-1, 2 × WRN-16-1 (N = 16)": (deep[SEEN], pair[SEEN]),
        "The same two, ID accuracy": (deep["id_accuracy"], pair["id_accuracy"]),
    }
    rows = []
    for title, sides in pairs.items():
        a, b = sides[0].align(sides[1], join="inner")
        if len(a):
            rows.append({"": title, "First": mean(a), "Second": mean(b), "Difference": gap(a, b)})
    show("Controls", rows)


def elsewhere(path: str) -> float:
    """The highest accuracy that any block's best head has on another block."""
    scores = DataFrame(sb.load_run(path).record.member_metrics)[BLOCKS]
    return max(scores.loc[head].drop(block).max() for block, head in scores.idxmax().items())


def heads(collages: DataFrame) -> None:
    settings = {"selection": "ood_validation", "recipe.model": "mlp"}
    runs = pick(collages, "gradient_diversity", settings)
    rows = [
        {"Heads": int(count)}
        | {block: mean(r[f"selected_{block}"]) for block in BLOCKS}
        | {"On another block": mean(r["path"].map(elsewhere))}
        for count, r in runs.groupby("members")
    ]
    show("Selected heads on collages", rows)


def main() -> None:
    runs = sb.load_results(*sys.argv[1:2])
    runs = runs.reindex(columns=runs.columns.union(COLUMNS))
    three_seeds = runs[runs["data_seed"] < 3]
    worlds = {name: three_seeds[three_seeds["dataset"] == ref] for name, ref in WORLDS.items()}
    ensembles(worlds)
    controls(worlds["Small"], worlds["Full"])
    heads(runs[runs["dataset"] == "collages@1"])


if __name__ == "__main__":
    main()
