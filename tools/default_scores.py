"""What the search adds for the core board's methods that have no blind row to show it.

python tools/default_scores.py [METHOD]...
"""

import json
import math
import sys
from pathlib import Path

import pandas as pd

import shortbench as sb

BOARD = Path(__file__).parents[1] / "leaderboards/core@1.json"


def gain(method, task, tuned):
    """Of the tuned entry over the defaults, in points, with a member selected where it has one."""
    if not tuned["choice"]:
        return 0.0
    seeds = {"train_seeds" if task.startswith("waterbirds") else "data_seeds": 10}
    result = sb.evaluate(method, task, select=tuned["select"], jobs=1, **seeds)
    return 100 * (tuned["mean"] - result.summary[tuned["metric"]].mean)


if __name__ == "__main__":
    rows = json.loads(BOARD.read_text("utf-8"))["rows"]
    blind = {row["variant"] for row in rows if row["tier"] == "blind"}
    wanted = set(sys.argv[1:]) or {row["variant"] for row in rows} - blind
    gains = {
        row["variant"]: {
            task: gain(row["variant"], task, tuned)
            for task, tuned in row["tasks"].items()
            if not tuned["stand_in"]
        }
        for row in rows
        if row["variant"] in wanted and row["tier"] != "blind"
    }
    table = pd.DataFrame(gains).T.rename(columns=lambda task: task.partition("@")[0])
    print(table.rename_axis("Method").replace(math.nan, None).to_markdown(floatfmt="+z.1f"))
