"""What a reader of a paper must know to take its table at face value."""

from collections.abc import Iterator, Mapping, Sequence

from shortbench.data.changes import parameter_changes
from shortbench.data.spec import DatasetSpec
from shortbench.methods.space import TRIALS
from shortbench.reports.papers.lines import Line
from shortbench.results.series import Series
from shortbench.results.titles import DATASET_TITLES
from shortbench.submissions.cells import model_of
from shortbench.submissions.entries import Entry
from shortbench.support.console import counted
from shortbench.support.settings import setting_text


def dataset_title(spec: DatasetSpec) -> str:
    return DATASET_TITLES.get(spec.name, spec.name)


def caption_of(subject: str, specs: Sequence[DatasetSpec], titles: Mapping[Line, str]) -> str:
    series = [own for line in titles for own in line.own.values()]
    counts = sorted(len(own.runs) for own in series)
    seeds = counted(counts[-1], "seed")
    seeds = seeds if counts[0] == counts[-1] else f"{counts[0]} to {seeds}"
    sentences = [
        subject,
        f"Scores are percentages, with 95% Student-t intervals over {seeds}.",
        "Bold marks the best of a tier, and those that a paired interval cannot tell from it.",
    ]
    if any(line.gaps for line in titles):
        sentences.append("Differences from ERM are paired by seed.")
    if any(line.gaps and line.tier != "blind" for line in titles):
        sentences.append("Outside the blind tier they are from the tuned ERM, where there is one.")
    for spec in specs:
        if own := [own for own in series if own.spec.id == spec.id]:
            sentences.append(_protocol(spec, own))
    sentences += _tuning(titles)
    if any(line.stand_ins for line in titles):
        sentences.append("† The method cannot run here, and ERM's runs stand in.")
    dead = [
        f"{title} ({line.tier}) on {dataset_title(own.spec)}: {own.deaths()}"
        for line, title in titles.items()
        for own in line.own.values()
        if own.deaths()
    ]
    sentences.append(f"‡ {'. '.join(dead)}." if dead else "No model died, and no run failed.")
    sentences += [f"{title}: {', '.join(k.remarks)}." for k, title in titles.items() if k.remarks]
    return " ".join(dict.fromkeys(sentences))


def _protocol(spec: DatasetSpec, series: Sequence[Series]) -> str:
    changes = parameter_changes(spec, series[0].dataset.parameters)
    name = ", ".join([spec.id, *(setting_text(key, value) for key, value in changes.items())])
    models = (model_of(own.recipe).removesuffix(", with no backbone") for own in series)
    parts = [spec.metric(spec.ranking_metric).description, " or ".join(dict.fromkeys(models))]
    if sampled := [own for own in series if own.samples]:
        widest = min(sampled, key=lambda own: abs(own.score().mean - 0.5))
        parts.append(f"sampling error up to {widest.sampling()}")
    if not all(own.dataset.canonical for own in series):
        parts.append("non-canonical data")
    return f"{dataset_title(spec)} ({name}): {'; '.join(parts)}."


def _tuning(titles: Mapping[Line, str]) -> Iterator[str]:
    def searched(own: Series) -> bool:
        return isinstance(own, Entry) and own.submission.search is not None

    def by_hand(own: Series) -> bool:
        if not isinstance(own, Entry):
            return own.tuned_on != "nothing"
        tuning = own.submission.tuning
        return tuning.by_hand or tuning.trials > (TRIALS if searched(own) else 0)

    tuned = [line for line in titles if line.tier != "blind"]
    if len(tuned) < len(titles):
        yield "Blind methods had no tuning."
    if standard := [line for line in tuned if all(map(searched, line.own.values()))]:
        rest = ", ".join(titles[line] for line in tuned if line not in standard)
        but = f", except {rest}" if rest else ""
        yield f"Tuned methods had {TRIALS} trials on each dataset's validation data{but}."
    elif tuned:
        yield f"No method had the standard search of {TRIALS} trials."
    if more := [title for line, title in titles.items() if any(map(by_hand, line.own.values()))]:
        yield f"Tuned by hand or on a grid: {', '.join(dict.fromkeys(more))}."
