"""Prints the gains of the methods in tools/nulls, and fails if any beats tuned ERM anywhere.

python tools/null_methods.py
"""

import os
import sys
from pathlib import Path

import shortbench as sb
from shortbench.reports.tables import Table, as_markdown

NULLS = sorted(map(str, Path(__file__).with_name("nulls").glob("*.py")))


def wins_of(result: sb.SuiteResult) -> list[str]:
    """Names each place where the method beats ERM."""
    parts = {"the suite": result, **result.tasks}
    return [f"{result.method} on {name}" for name, of in parts.items() if of.verdict == "better"]


def main() -> None:
    results = sb.benchmark(NULLS, jobs=os.cpu_count()).results
    lines = [
        {"Method": result.method}
        | {name: of.against_erm.signed() for name, of in (*result.tasks.items(), ("Suite", result))}
        for result in results
    ]
    print(as_markdown(Table.of(lines)))
    if wins := [win for result in results for win in wins_of(result)]:
        sys.exit(f"These beat tuned ERM: {', '.join(wins)}.")


if __name__ == "__main__":
    main()
