"""Each seed's trials and its selected trial, with validation scores only."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from shortbench.data.sources.images import Integers
from shortbench.data.spec import DatasetSpec, chance, search_metric
from shortbench.methods.space import MOST_DIMENSIONS, TRIALS, Dimension
from shortbench.results.search import Trial, best_trial
from shortbench.runs.store import Run
from shortbench.scoring.trials import BLIND_METRIC
from shortbench.support.records import Record

Rule = Literal["blind", "validated"]
"""How a trial is chosen: by its worst class in distribution or the method's own score, or else by
the ranking metric's counterpart on shifted validation data."""

_FEWEST_AT_AN_END = 3
"""Fewer choices meet at one end too often by luck."""


def metric_of(rule: Rule, spec: DatasetSpec) -> tuple[str, bool]:
    """Returns the validation metric that a rule chooses by, and whether higher is better."""
    if rule == "blind":
        return BLIND_METRIC, True
    return search_metric(spec).name, search_metric(spec).higher_is_better


def choice_among(trials: Sequence[Trial], higher_is_better: bool) -> tuple[int, bool]:
    """Returns the place of the best trial, and whether it wins by its selected member.

    Where any trial has the method's own score, that decides, and a trial without one loses.
    """
    if own := {k: trial.own_score for k, trial in enumerate(trials) if trial.own_score is not None}:
        return max(own, key=own.__getitem__), False
    best, select = best_trial(trials, higher_is_better)
    return trials.index(best), select is not None


class SeedSearch(Record):
    seed: NonNegativeInt
    trials: Annotated[list[Trial], Field(min_length=1, max_length=TRIALS)]
    """Their settings are those that depart from the defaults, so the first has none."""
    chosen: Annotated[int, Field(ge=0, lt=TRIALS)]
    selects: bool
    """Whether the chosen trial's selected member answers, and not its average."""
    dead: NonNegativeInt
    """How many trials have only models that predict one class."""
    run: Annotated[str, Field(pattern="^[0-9a-f]+$")]
    """The chosen trial's key in the store."""

    @model_validator(mode="after")
    def _chose_a_trial(self) -> Self:
        if self.chosen >= len(self.trials):
            raise ValueError("the chosen trial is not among its trials")
        return self

    @property
    def score(self) -> float | None:
        """The validation score of the choice. It is None if every trial failed."""
        trial = self.trials[self.chosen]
        return trial.selected_score if self.selects else trial.score


class Searches(Record):
    """Those of one method on one dataset, under one rule."""

    rule: Rule
    metric: str
    space: Annotated[list[Dimension], Field(max_length=MOST_DIMENSIONS)]
    defaults: dict[str, Any]
    """The first trial's value of each setting in the space."""
    held: list[str]
    """The hyperparameters that were given a value, and so were not searched."""
    by_seed: list[SeedSearch]
    """It is empty until the trials have run."""

    @property
    def by_own_score(self) -> bool:
        """Whether the method's own validation score chose in any seed."""
        return any(t.own_score is not None for search in self.by_seed for t in search.trials)

    def choices(self) -> list[dict[str, Any]]:
        """Returns each seed's chosen value of every setting in the space."""
        return [self.defaults | search.trials[search.chosen].settings for search in self.by_seed]

    def typical_choice(self) -> dict[str, Any]:
        """Returns the median choice in each range, and the commonest in each list of values."""
        typical = {}
        for dimension in self.space:
            values = [choice.get(dimension.key) for choice in self.choices()]
            in_order = dimension.scale != "choice" and None not in values
            commonest = max(values, key=values.count)
            typical[dimension.key] = statistics.median_low(values) if in_order else commonest  # type: ignore[type-var]
        return typical

    def crowded_ends(self) -> Iterator[tuple[Dimension, str, int]]:
        """Yields each range that has most choices at one end, with that end and their number.

        An end where a setting is nil already cannot be widened, and is left out.
        """
        for dimension in self.space:
            ends = Counter[str | None](
                dimension.end_near(c.get(dimension.key)) for c in self.choices()
            )
            is_nil = dimension.key == "recipe.weight_decay" or dimension.values[0] == 0
            for end in ("top",) if is_nil else ("bottom", "top"):
                if ends[end] > len(self.by_seed) / 2 and ends[end] >= _FEWEST_AT_AN_END:
                    yield dimension, end, ends[end]

    def is_above_chance(self, spec: DatasetSpec) -> bool:
        """Goes by the median validation score of the choices."""
        return statistics.median(search.score or 0 for search in self.by_seed) > chance(spec)

    def advice(self, spec: DatasetSpec) -> Iterator[str]:
        """Yields a sentence for each sign that the search could not do the method justice."""
        trials = [trial for search in self.by_seed for trial in search.trials]
        lost = sum(trial.score is None for trial in trials) + sum(s.dead for s in self.by_seed)
        if self.space and lost >= len(trials) / 3:
            ranges = ", ".join(f"{each.key} ({each})" for each in self.space)
            yield (
                f"{lost} of {len(trials)} trials failed or collapsed to one class. "
                f"Look at the ranges of {ranges}."
            )
        # Under chance, the best choice is whatever learns least.
        for dimension, end, count in self.crowded_ends() if self.is_above_chance(spec) else ():
            if dimension.key.startswith("method."):  # the dataset's own ranges are not the user's
                yield (
                    f"{count} of {len(self.by_seed)} selected values of {dimension.key} lie near "
                    f"the {end} of its range ({dimension}). Widen it."
                )


def answers_of(spec: DatasetSpec, chosen: Run, *, selects: bool) -> dict[str, Integers]:
    """Returns a run's test labels: its average's, or those of its selected members."""
    labels = {split: chosen.predictions.labels[split] for split in spec.splits_for("test")}
    if selects and (selected := chosen.predictions.selected_labels):
        return {split: selected.get(split, average) for split, average in labels.items()}
    for selection in spec.selections if selects else ():
        judge = spec.metric(selection.validation_metric)
        scores = chosen.record.member_metrics[judge.name]
        best = scores.index(max(scores) if judge.higher_is_better else min(scores))
        for split in labels.keys() & set(selection.splits):
            labels[split] = chosen.predictions.member_labels[split][best]
    return labels
