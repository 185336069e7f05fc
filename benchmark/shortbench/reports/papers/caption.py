"""What a reader of a paper must know to take its table at face value."""

from collections.abc import Iterator, Mapping, Sequence

from shortbench.data.changes import parameter_changes
from shortbench.methods.space import TRIALS
from shortbench.reports.titles import dataset_title, model_of
from shortbench.results.board import Board
from shortbench.results.entry import Entry
from shortbench.results.rows import Cell, Row
from shortbench.support.console import counted
from shortbench.support.settings import setting_text


def caption_of(
    board: Board, suite: str | None, titles: Mapping[Row, str], *, with_gains: bool
) -> str:
    cells = [cell for row in titles for cell in row.own.values()]
    fewest, most = min(len(cell.runs) for cell in cells), max(len(cell.runs) for cell in cells)
    seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    subject = f"{len(board.suite)} datasets" if board.suite[1:] else dataset_title(board.suite[0])
    sentences = [
        f"Results on shortbench's suite {suite}." if suite else f"Results on {subject}.",
        f"Scores are percentages, with 95% Student-t intervals over {seeds}.",
        "Bold marks the best of a tier, and those that a paired interval cannot tell from it.",
    ]
    if with_gains:
        sentences.append("Differences from ERM are paired by seed.")
    if with_gains and any(row.entry.saw.is_tuned for row in titles):
        sentences.append("For tuned methods they are from the tuned ERM, where there is one.")
    for spec in board.suite:
        if on_it := [cell for cell in cells if cell.entry.spec.id == spec.id]:
            sentences.append(_protocol(on_it))
    sentences += _tuning(titles)
    if any(row.stand_ins for row in titles):
        sentences.append("† The method cannot run here, and ERM's runs stand in.")
    deaths = [
        f"{title} ({row.tier}) on {dataset_title(cell.entry.spec)}: {cell.deaths}"
        for row, title in titles.items()
        for cell in row.own.values()
        if cell.deaths
    ]
    if deaths:
        sentences.append(f"‡ {'. '.join(deaths)}.")
    elif not any(cell.entry.unfinished for cell in cells):
        sentences.append("No model died, and no run failed.")
    sentences += [f"{title}: {', '.join(r.doubts)}." for r, title in titles.items() if r.doubts]
    return " ".join(dict.fromkeys(sentences))


def _protocol(cells: Sequence[Cell]) -> str:
    entries = [cell.entry for cell in cells]
    spec = entries[0].spec
    changes = parameter_changes(spec, entries[0].dataset.parameters)
    name = ", ".join([spec.id, *(setting_text(key, value) for key, value in changes.items())])
    models = (model_of(entry.recipe).removesuffix(", with no backbone") for entry in entries)
    parts = [spec.metric(spec.ranking_metric).description, " or ".join(dict.fromkeys(models))]
    if any(entry.saw.chosen_by_groups for entry in entries):
        parts.append("tuning used the group labels of validation data")
    if sampled := [cell for cell in cells if cell.entry.samples]:
        widest = min(sampled, key=lambda cell: abs(cell.score().mean - 0.5))
        parts.append(f"sampling error up to {widest.sampling()}")
    if not all(entry.dataset.canonical for entry in entries):
        parts.append("non-canonical data")
    return f"{dataset_title(spec)} ({name}): {'; '.join(parts)}."


def _tuning(titles: Mapping[Row, str]) -> Iterator[str]:
    def went_further(entry: Entry) -> bool:
        return entry.tuning.by_hand or entry.tuning.trials > (TRIALS if entry.search else 0)

    entries = {row: [cell.entry for cell in row.own.values()] for row in titles}
    tuned = [row for row in titles if row.entry.saw.is_tuned]
    if any(row.tier == "blind" for row in titles):
        yield "Blind methods had no tuning."
    if standard := [row for row in tuned if all(entry.search for entry in entries[row])]:
        rest = ", ".join(titles[row] for row in tuned if row not in standard)
        but = f", except {rest}" if rest else ""
        yield f"Tuned methods had {TRIALS} trials on each dataset's validation data{but}."
    elif tuned:
        yield f"No method had the standard search of {TRIALS} trials."
    if more := [title for row, title in titles.items() if any(map(went_further, entries[row]))]:
        yield f"Tuned further, by hand or in other searches: {', '.join(dict.fromkeys(more))}."
