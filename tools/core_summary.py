"""The tables of docs/results.md, from the core board: python tools/core_summary.py"""

import json
from pathlib import Path

import pandas as pd

BOARD = Path(__file__).parents[1] / "leaderboards/core@1.json"


def half(estimate):
    return 100 * (estimate["high"] - estimate["mean"])


def show(table, name, numbers):
    table = table.rename_axis(name).astype(object).where(table.notna(), None)
    print("", table.to_markdown(floatfmt=numbers, missingval=""), sep="\n")


rows = json.loads(BOARD.read_text("utf-8"))["rows"]
tasks = {task: task.partition("@")[0] for task in rows[0]["tasks"]}
own = pd.DataFrame(
    {
        "method": row["variant"],
        "blind": row["tier"] == "blind",
        "task": tasks[task],
        "score": 100 * result["mean"],
        "gap": 100 * result["against_erm"]["mean"],
        "half": half(result["against_erm"]),
    }
    for row in rows
    for task, result in row["tasks"].items()
    if not result["stand_in"]
)
order = list(tasks.values())
scores = own.pivot(index=["blind", "method"], columns="task", values="score")[order]

intervals = pd.Series([half(row["against_erm"]) for row in rows if row["method"] != "erm"])
print(f"{len({row['method'] for row in rows})} methods in {len(rows)} rows")
print(f"Median paired interval: ± {intervals.median():.2f}")

gains = (scores.loc[False] - scores.loc[True]).dropna(how="all")
show(gains.assign(Mean=gains.mean(axis=1)).sort_values("Mean", ascending=False), "Method", "+z.1f")

tuned = own[~own.blind & (own.method != "erm")]
by_task = tuned.assign(above=tuned.gap > tuned.half, below=tuned.gap < -tuned.half).groupby("task")
spread = {
    "Tuned methods": by_task.size(),
    "Clearly above ERM": by_task.above.sum(),
    "Clearly below": by_task.below.sum(),
    "Lowest": by_task.score.min(),
    "Highest": by_task.score.max(),
    "Median paired interval": by_task.half.median(),
}
show(pd.DataFrame(spread).loc[order], "Task", ".1f")
show(scores.loc[False].corr("spearman"), "Task", ".2f")
