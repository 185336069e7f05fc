"""Prints the tables of docs/results.md, from the core board: python tools/core_summary.py"""

import json
from pathlib import Path

import pandas as pd

from shortbench.scoring.intervals import Estimate

BOARD = Path(__file__).parents[1] / "leaderboards/core@2.json"


def show(table, title, numbers=".1f"):
    table = table.rename_axis(title).astype(object).where(table.notna(), None)
    print("", table.to_markdown(floatfmt=numbers, missingval=""), sep="\n")


def gain(part):
    return Estimate(**part["against_erm"])


rows = json.loads(BOARD.read_text("utf-8"))["rows"]
blind = {row["variant"]: row for row in rows if row["tier"] == "blind"}
tuned = {row["variant"]: row for row in rows if row["tier"] != "blind"}

halves = pd.Series([gain(row).high - gain(row).mean for row in rows if row["method"] != "erm"])
print(f"{len(tuned)} methods in {len(rows)} rows")
print(f"Median paired interval on the suite: ± {100 * halves.median():.2f}")

on_real_tasks = {
    name: {
        "Blind": 100 * row["real"]["score"]["mean"],
        "Its gain over blind ERM": gain(row["real"]).signed() if name != "erm" else "",
        "Chosen on shifted data": 100 * tuned[name]["real"]["score"]["mean"],
    }
    for name, row in blind.items()
}
real = pd.DataFrame(on_real_tasks).T.sort_values("Blind", ascending=False)
show(real.assign(Difference=real["Chosen on shifted data"] - real["Blind"]), "Method")

scores = {
    name: {
        task.partition("@")[0]: None if result["stand_in"] else result["mean"]
        for task, result in row["tasks"].items()
    }
    for name, row in tuned.items()
}
show(pd.DataFrame(scores).T.astype(float).corr("spearman"), "Task", ".2f")
