"""The figures of docs/results.md that no leaderboard shows: python tools/core_summary.py"""

import json
from pathlib import Path

import pandas as pd

BOARD = Path(__file__).parents[1] / "leaderboards/core@1.json"


def half(estimate):
    return 100 * (estimate["high"] - estimate["mean"])


rows = json.loads(BOARD.read_text("utf-8"))["rows"]
rivals = [row for row in rows if row["method"] != "erm"]
own = pd.DataFrame(
    {
        "method": row["variant"],
        "blind": row["tier"] == "blind",
        "task": task,
        "score": 100 * result["mean"],
        "gap": 100 * result["against_erm"]["mean"],
        "half": half(result["against_erm"]),
    }
    for row in rows
    for task, result in row["tasks"].items()
    if not result["stand_in"]
)
tuned = own[~own.blind & (own.method != "erm")]
pd.set_option(
    "display.float_format", "{:.2f}".format, "display.width", 200, "display.max_columns", 9
)

print(f"{len({row['method'] for row in rows})} methods in {len(rows)} rows")
print(
    f"Median paired interval: ± {pd.Series([half(r['against_erm']) for r in rivals]).median():.2f}"
)

print("\nWhat tuning adds")
scores = own.pivot(index=["blind", "method"], columns="task", values="score")
gains = (scores.loc[False] - scores.loc[True]).dropna(how="all")
means = pd.Series({(r["tier"] == "blind", r["variant"]): 100 * r["score"]["mean"] for r in rows})
print(gains.assign(mean=means[False] - means[True]))

print("\nHow each task separates the tuned methods from ERM")
clear = tuned.assign(above=tuned.gap > tuned.half, below=tuned.gap < -tuned.half).groupby("task")
spread = clear.score.agg(["count", "min", "max"]).join(clear[["above", "below"]].sum())
print(spread.assign(median_interval=clear.half.median()))

print("\nSpearman's correlation between tasks, over the tuned methods that run on both")
print(scores.loc[False].corr("spearman"))
