"""Writing the caption of a paper's table, which states the protocol."""

import re
from collections.abc import Iterator, Mapping, Sequence

from shortbench.data.changes import parameter_changes
from shortbench.methods.space import TRIALS
from shortbench.reports.marks import BELOW_CHANCE, FAILURES, RECORDED_MEANING, legend_of
from shortbench.reports.titles import dataset_title, model_of
from shortbench.reports.verdicts import limits_of
from shortbench.results.board import Board
from shortbench.results.cells import Cell
from shortbench.results.entry import Entry
from shortbench.results.exposure import TIER_TITLES
from shortbench.results.rows import Row
from shortbench.support.console import counted
from shortbench.support.settings import setting_text


def caption_of(
    board: Board,
    suite: str | None,
    titles: Mapping[Row, str],
    leads: Mapping[str | None, str | None],
    rival: str | None,
) -> str:
    """`leads` has each task's main metric, and `rival` is what any differences are from."""
    cells = [cell for row in titles for cell in row.cells_by_task.values()]
    fewest, most = min(len(cell.runs) for cell in cells), max(len(cell.runs) for cell in cells)
    seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    subject = f"{len(board.suite)} datasets" if board.suite[1:] else dataset_title(board.suite[0])
    best = "score on each dataset and the best ranking score" if None in leads else "score"
    sentences = [
        f"Results on shortbench's suite {suite}." if suite else f"Results on {subject}.",
        f"Scores are percentages, with 95% Student-t intervals over {seeds}.",
        f"Within each level of supervision, bold marks the best {best} among the methods shown, "
        "and any that ties with it in a paired t-test. A method is not bold unless it "
        "significantly beats both chance and ERM; ERM need only beat chance.",
    ]
    if suite or None in leads:
        sentences.append(
            "The ranking score is the mean with each below-chance run replaced by chance."
        )
    if rival:
        sentences.append(f"Differences from {rival} are paired by seed.")
        shown = ((c.entry, leads[c.entry.spec.id] or c.entry.spec.ranking_metric) for c in cells)
        if any(metric in entry.samples for entry, metric in shown):
            sentences.append("On a fixed test set, their intervals cover its sampling error too.")
    datasets: dict[str, list[str]] = {}
    for spec in board.suite:
        if on_it := [cell for cell in cells if cell.entry.spec.id == spec.id]:
            protocol = _protocol(on_it, leads[spec.id] or spec.ranking_metric)
            datasets.setdefault(protocol, []).append(_dataset_of(on_it[0].entry))
    sentences += [f"For {', '.join(names)}, {protocol}." for protocol, names in datasets.items()]
    sentences += _tuning(titles)
    unused = [FAILURES, BELOW_CHANCE] if all(leads.values()) else [FAILURES]
    sentences += [meaning for mark, meaning in legend_of(titles).items() if mark not in unused]
    failures = [
        f"{title} ({TIER_TITLES[row.tier].lower()}) on {dataset_title(cell.entry.spec)}: "
        + cell.failure_summary
        for row, title in titles.items()
        for cell in row.cells_by_task.values()
        if cell.failure_summary
    ]
    if failures:
        sentences.append(f"{FAILURES} {'. '.join(failures)}.")
    elif not any(cell.entry.unfinished for cell in cells):
        sentences.append("No run failed or collapsed to one class.")
    sentences += [f"{title}: {', '.join(r.doubts)}." for r, title in titles.items() if r.doubts]
    return " ".join(dict.fromkeys(sentences))


def _dataset_of(entry: Entry) -> str:
    changes = parameter_changes(entry.spec, entry.dataset.parameters)
    name = ", ".join([entry.spec.id, *(setting_text(key, value) for key, value in changes.items())])
    return f"{dataset_title(entry.spec)} ({name})"


def _protocol(cells: Sequence[Cell], metric: str) -> str:
    entries, spec = [cell.entry for cell in cells], cells[0].entry.spec
    models = " or ".join(dict.fromkeys(map(_model_of, entries)))
    name = re.sub(r"^[A-Z][a-z]", lambda start: start[0].lower(), spec.metric(metric).description)
    parts = [f"the metric is {name} and the model is {models}"]
    if all(entry.exposure.chosen_by_groups and not entry.exposure.rule for entry in entries):
        parts.append("tuning used the group labels of validation data")
    if sampled := [cell for cell in cells if metric in cell.entry.samples]:
        widest = min(sampled, key=lambda cell: abs(cell.score(metric).mean - 0.5))
        parts.append(f"sampling error up to {widest.sampling(metric)}")
    parts += dict.fromkeys(limit for entry in entries for limit in limits_of(entry))
    if not all(entry.dataset.canonical for entry in entries):
        parts.append("non-canonical data")
    return "; ".join(parts)


def _model_of(entry: Entry) -> str:
    if entry.method.recorded:
        return "a recorded method's own model"
    if entry.method.raw_inputs:
        return "the method's own model on raw inputs"
    return model_of(entry.recipe).removesuffix(", with no backbone")


def _tuning(titles: Mapping[Row, str]) -> Iterator[str]:
    rules = {row.entry.exposure.rule for row in titles if not row.entry.method.recorded}
    if any(row.entry.method.recorded for row in titles):
        yield RECORDED_MEANING
    if rules - {None}:
        yield f"In each seed, a search of {TRIALS} trials selected the hyperparameters."
    if any(row.entry.exposure.trials == 1 for row in titles):
        yield "A method with no hyperparameters to search has one trial."
    if "blind" in rules:
        own = ", ".join(title for row, title in titles.items() if row.entry.exposure.own_choice)
        yield (
            "Without group labels, models were selected by worst-class accuracy on in-distribution "
            "validation data" + (f", or by the method's own criterion for {own}." if own else ".")
        )
    if "validated" in rules:
        specs = [cell.entry.spec for row in titles for cell in row.cells_by_task.values()]
        lacking = dict.fromkeys(dataset_title(s) for s in specs if not s.splits_for("ood_val"))
        by_group = all(spec.ranking_metric == "worst_group_accuracy" for spec in specs)
        yield (
            f"{'With group labels, models' if 'blind' in rules else 'Models'} were selected by "
            f"{'worst-group accuracy' if by_group else 'the metric that ranks each dataset'} on "
            "validation data that is distributed like the test data"
            + (f" (like the training data for {', '.join(lacking)})." if lacking else ".")
        )
    if None in rules:
        yield "With fixed hyperparameters, intervals leave out the variance of tuning."
    if any(row.entry.exposure.chooses_epoch for row in titles):
        yield "Validation data chose a fine-tuned model's epoch, unless it changed after training."
    for row, title in titles.items():
        entries = [cell.entry for cell in row.cells_by_task.values()]
        if any(entry.tuning.by_hand or entry.further_trials for entry in entries):
            yield f"Some settings of {title} were chosen by hand or after earlier searches."
