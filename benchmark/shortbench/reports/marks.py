"""The marks that a score can have in a table."""

from collections.abc import Iterable

from shortbench.results.rows import Row

BELOW_CHANCE, ERM_FALLBACK, FAILURES = "*", "†", "‡"
RANKING_SCORE = "Ranking score"
REAL_TASKS = "Real datasets"
ACCURACY_COST = "Cost in mean accuracy"
CONTROL_COST = "Cost on controls"
CONTROL_COST_MEANING = (
    "The cost on controls is ERM's mean minus the method's, on datasets that have no shortcut."
)

RECORDED_MEANING = (
    "Recorded results come from their authors' own training and tuning, in the tier that they "
    "declare. They get no verdict."
)

MEANINGS = {
    BELOW_CHANCE: "At least one seed scored below chance. Rankings count such a score as chance.",
    ERM_FALLBACK: "The method cannot run on this dataset, so ERM's score is used.",
    FAILURES: "Some runs failed, or collapsed to one class.",
}


def marks_of(row: Row, task: str) -> str:
    cell = row.cells[task]
    below = BELOW_CHANCE if cell.below_chance else ""
    return below + (
        ERM_FALLBACK if task in row.erm_fallback_tasks else FAILURES if cell.failure_summary else ""
    )


def marks_of_row(row: Row) -> str:
    """Returns the marks that any of its tasks has."""
    used = "".join(marks_of(row, task) for task in row.cells)
    return "".join(mark for mark in MEANINGS if mark in used)


def legend_of(rows: Iterable[Row]) -> dict[str, str]:
    """Returns a sentence for each mark that the rows have."""
    used = "".join(map(marks_of_row, rows))
    return {mark: f"{mark} {meaning}" for mark, meaning in MEANINGS.items() if mark in used}
