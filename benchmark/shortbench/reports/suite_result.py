"""The result of `sb.benchmark`, which is also a row of a suite's JSON file."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from tabulate import tabulate

from shortbench.methods.track import Select
from shortbench.reports.marks import BELOW_CHANCE, RANKING_SCORE, REAL_TASKS
from shortbench.reports.tables import Table, Value, as_text
from shortbench.reports.titles import KIND_TITLES
from shortbench.reports.verdicts import is_contradicted, verdict_text
from shortbench.results.board import Verdict, verdict_of
from shortbench.results.entry import CLASS_BALANCED, ERM
from shortbench.results.exposure import Tier
from shortbench.results.gains import Difference, Gain, Score
from shortbench.scoring.intervals import Estimate, percent
from shortbench.support.records import Record

Coverage = Literal["all", "some", "other"]
"""Whether a result is on all of its suite's datasets, on some, or on any that the suite lacks."""


class TaskScore(Score):
    metric: str
    against_erm: Gain | None
    verdict: Verdict | None
    """On `against_erm`."""
    against_best: Gain | None
    against_class_balanced: Gain | None
    smallest_test_group: int | None
    """Its number of examples in the first seed, where the suite states it."""
    stand_in: bool
    """Whether these are ERM's runs, since the method cannot run on the task."""
    dead_runs: int
    failed_runs: int
    below_chance: int
    """How many seeds count as chance in the ranking score, though they scored less."""
    choices: list[dict[str, Any]]
    """What each seed's search chose."""
    choice: dict[str, Any]
    """The median of those choices, where it is not the default."""
    select: Select | None
    advice: list[str]
    """Signs that the search could not do the method justice."""
    remarks: list[str]

    def marked(self) -> str:
        return f"{BELOW_CHANCE if self.below_chance else ''}{self}"


class SomeTasks(Record):
    """The mean of some of the suite's tasks."""

    tasks: list[str]
    score: Score
    against_erm: Gain | None
    against_best: Gain | None
    against_class_balanced: Gain | None


class Wins(Record):
    """On how many datasets a method beats another, cannot be told from it, and is worse."""

    won: int
    tied: int
    lost: int

    def __str__(self) -> str:
        return f"{self.won} won, {self.tied} tied, {self.lost} lost"


class SuiteResult(Record):
    """The result of `sb.benchmark`, in fractions. It prints as a table and a verdict."""

    suite: str
    method: str
    variant: str
    """The method, with the hyperparameters that were held."""
    tier: Tier
    saw: str
    """Its supervision and tuning, in words."""
    supervision: str = Field(default="", exclude=True)
    """The same, as its heading says it."""
    coverage: Coverage = Field(default="all", exclude=True)
    score: Score
    erm: str | None
    """Which ERM it is set against, unless it is that ERM or has none."""
    against_erm: Gain | None
    verdict: Verdict | None
    """On `against_erm`."""
    against_class_balanced: Gain | None
    """On a suite whose classes are imbalanced."""
    wins: dict[str, Wins]
    """On such a suite: against "erm", and against "class_balanced"."""
    control_cost: Gain | None
    """ERM's mean on the suite's controls, less its own. It is no part of the score."""
    accuracy_cost: Difference | None
    """ERM's mean accuracy less its own, with the test groups weighted as they are in training."""
    real: SomeTasks | None
    kinds: dict[str, SomeTasks]
    """By kind of input, on a suite that has more than two."""
    best_baseline: str | None
    """The best other row with the same or less supervision, on the datasets that were run."""
    against_best: Gain | None
    place: int | None
    place_on_some: int | None = Field(default=None, exclude=True)
    """Its place on the datasets that were run, if all that it lacks for one is the others."""
    rows: int
    """Of the tier's table, with this one."""
    reasons_unranked: list[str]
    tasks: dict[str, TaskScore]
    controls: dict[str, TaskScore]
    recipe_changes: list[str]
    """The parts of the recipe that the method's own code changed."""
    own_choice: bool
    """Whether the method's own validation score chose among its trials."""
    blind: "SuiteResult | None" = None
    """The same trials, chosen with no group label and no shifted example."""
    models: list[Path] = Field(default=[], exclude_if=lambda folders: not folders)
    """With `save_models`: the folders of the chosen runs, by dataset and then by seed."""

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        metrics = dict.fromkeys(task.metric for task in self.tasks.values())
        heading = [
            f"Method:      {self.variant}",
            *([f"Suite:       {self.suite}"] if self.coverage == "all" else []),
            f"Metric:      {', '.join(metrics)}, on test data",
            f"Supervision: {self.supervision}",
        ]
        table = [*with_remarks([_table(self)], [self])]
        parts = [heading, [*_choices(self)], table, [*_verdict(self)], [*self.saved_models()]]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    @property
    def scope(self) -> str:
        """Names the tasks of its score."""
        if len(self.tasks) == 1:
            return next(iter(self.tasks))
        if self.real and self.real.tasks == list(self.tasks):
            return "the real datasets"
        return "the suite" if self.place else f"these {len(self.tasks)} datasets"

    @property
    def parts(self) -> dict[str, SomeTasks]:
        """The means that get a line under the tasks, by title. Each is of several, but not all."""
        parts = {REAL_TASKS: self.real} | {KIND_TITLES[k]: v for k, v in self.kinds.items()}
        return {k: v for k, v in parts.items() if v and 1 < len(v.tasks) < len(self.tasks)}

    def against_baselines(self) -> Iterator[str]:
        """Yields the verdicts against ERM and against class balancing."""
        balanced = CLASS_BALANCED if self.variant != CLASS_BALANCED else None
        for name, rival, gain in (
            (ERM, self.erm, self.against_erm),
            (CLASS_BALANCED, balanced, self.against_class_balanced),
        ):
            wins = self.wins.get(name) if len(self.tasks) > 1 else None
            if gain and (gain.low is not None or name == ERM):
                for verdict in self.against(rival, gain, self.scope):
                    yield f"{verdict} By dataset: {wins}." if wins else verdict

    def against(self, rival: str | None, gap: Gain | None, scope: str = "") -> Iterator[str]:
        """Yields the verdict on a difference, if there is one."""
        if rival and gap:
            yield verdict_text(self.variant, rival, gap, verdict_of(gap), scope)

    @property
    def shows_ranking(self) -> bool:
        """Whether its ranking score gets a line. On one task, only where it matters."""
        gains = [gain for gain in (self.against_erm, self.against_best) if gain]
        differs = any(gain.scores != gain.ranking.scores for gain in gains)
        return len(self.tasks) > 1 or differs or self.score.mean != self.score.ranking.mean

    def saved_models(self) -> Iterator[str]:
        """Yields the lines that say where its models are, if they were saved."""
        if self.models:
            yield f"Saved models of {self.variant}, one per seed. Give the first to `predict`:"
            yield from (f"  {folder}" for folder in self.models)

    def advice(self) -> Iterator[str]:
        """Yields notes on a changed recipe, and on search ranges that may need widening."""
        if self.recipe_changes:
            yield f"Its code changed the recipe's {', '.join(self.recipe_changes)}."
        for name, task in self.tasks.items():
            yield from (f"On {name}, {sentence}" for sentence in task.advice)


def with_remarks(tables: Sequence[Table], results: Sequence[SuiteResult]) -> Iterator[str]:
    """Yields tables of these results, and the notes under them."""
    yield "\n\n".join(map(as_text, tables))
    if any(BELOW_CHANCE in str(cell) for table in tables for row in table.rows for cell in row[1:]):
        yield f"{BELOW_CHANCE} At least one seed scored below chance."
    if any(result.shows_ranking for result in results):
        yield (
            "Random guessing would beat a model that scores below chance (50% for two classes). "
            "So verdicts use the ranking score, which raises any lower score to chance level."
        )
    for result in results:
        whose = f"{result.variant} on " if results[1:] else ""
        for name, task in (result.tasks | result.controls).items():
            if task.remarks:
                yield f"{whose}{name}: {'; '.join(task.remarks)}."
    sizes = {k: v.smallest_test_group for result in results for k, v in result.tasks.items()}
    if known := [f"{name.partition('@')[0]} {size}" for name, size in sizes.items() if size]:
        yield f"Examples in the smallest test group: {', '.join(known)}."


def _choices(result: SuiteResult) -> Iterator[str]:
    lines, seeds = [], 0
    for name, task in result.tasks.items():
        seeds = max(seeds, len(task.choices))
        lines += [[name]] if any(task.choices) else []
        for key in task.choices[0] if task.choices else ():
            values = [str(choice[key]) for choice in task.choices]
            lines.append([f"- {key.removeprefix('method.')}", *values])
    if lines:
        yield tabulate(
            lines, ["Hyperparameters, by seed", *map(str, range(seeds))], disable_numparse=True
        )


def _table(result: SuiteResult) -> Table:
    rivals = {"ERM": attrgetter("against_erm")}
    if result.against_class_balanced:
        rivals[CLASS_BALANCED] = attrgetter("against_class_balanced")
    elif result.best_baseline not in (None, ERM):
        rivals[str(result.best_baseline)] = attrgetter("against_best")

    def gains(of: TaskScore | SomeTasks | SuiteResult) -> list[Gain | None]:
        return [gain(of) for gain in rivals.values()]

    def line(name: str, score: Estimate, gains: Sequence[Difference | None]) -> list[Value]:
        cells: list[Value] = [name, score.marked() if isinstance(score, TaskScore) else score]
        for gain in gains:
            if gain is None:
                cells += [None, None]
            else:
                rival = rival_score(gain, marks=isinstance(score, TaskScore))
                cells += [rival, gain.beside([score.mean, gain.scores[1]])]
        return cells

    rows = [line(name, task, gains(task)) for name, task in result.tasks.items()]
    rows += [line(title, part.score, gains(part)) for title, part in result.parts.items()]
    if len(result.tasks) > 1:
        rows.append(line("Mean", result.score, gains(result)))
    if result.shows_ranking:
        ranking = [gain and gain.ranking for gain in gains(result)]
        rows.append(line(RANKING_SCORE, result.score.ranking, ranking))
    rows += [line(name, task, [task.against_erm]) for name, task in result.controls.items()]
    return Table(
        ["", "Score (%)", *(x for name in rivals for x in (name, f"Against {name}"))], rows
    )


def rival_score(gain: Difference, *, marks: bool) -> str:
    """Returns the second score of a difference, which may be marked as below chance."""
    is_low = marks and isinstance(gain, Gain) and gain.scores[1] < gain.ranking.scores[1]
    return f"{BELOW_CHANCE if is_low else ''}{percent(gain.scores[1])}"


def _costs(result: SuiteResult) -> Iterator[str]:
    if result.erm and (cost := result.control_cost):
        yield f"On the controls, which have no shortcut, {result.variant} scores {_cost(cost)}."
    if result.erm and (loss := result.accuracy_cost):
        of_erm, own = map(percent, loss.scores)
        yield (
            "Average test accuracy, with each group weighted by its share of the training set: "
            f"{own} for {result.variant} and {of_erm} for ERM ({loss.negated().signed()})."
        )


def _cost(cost: Difference) -> str:
    of_erm, own = map(percent, cost.scores)
    side = "lower" if cost.mean > 0 else "higher"
    return f"{own}, which is {str(cost).removeprefix('-')} points {side} than ERM's {of_erm}"


def _verdict(result: SuiteResult) -> Iterator[str]:
    yield from result.against_baselines()
    if result.against_erm is None or result.against_erm.low is not None:
        if real := result.parts.get(REAL_TASKS):
            yield from result.against(result.erm, real.against_erm, "the real datasets")
        said = CLASS_BALANCED if result.against_class_balanced else None
        if result.best_baseline not in (None, ERM, said):
            yield from _against_best(result)
        yield from _costs(result)
        if result.blind:
            yield from _blind_choice(result.blind)
    yield from result.advice()
    if result.coverage == "other":
        yield f"{result.variant} gets no rank on the leaderboard, which is only for the suites."
    elif result.place_on_some:
        yield (
            f"On {result.scope}, {result.variant} ranks {result.place_on_some} of {result.rows} in "
            f"the {result.tier} tier. To enter the leaderboard, run --suite {result.suite}."
        )
    elif result.place is None:
        reasons = "; ".join(result.reasons_unranked)
        yield f"{result.variant} gets no rank on the leaderboard: {reasons}."
    else:
        rank = f"{result.place} of {result.rows}"
        yield f"{result.variant} would rank {rank} in the {result.tier} tier."


def _against_best(result: SuiteResult) -> Iterator[str]:
    if gain := result.against_best:
        yield (
            f"The best baseline with the same or less supervision is `{result.best_baseline}`, "
            f"with a ranking score of {percent(gain.ranking.scores[1])}."
        )
        yield from result.against(result.best_baseline, gain)


def _blind_choice(blind: SuiteResult) -> Iterator[str]:
    how = ", by its own validation score" if blind.own_choice else ""
    if blind.erm and (gain := blind.against_erm):
        yield (
            f"If the same trials are selected without group labels{how}, "
            f"the mean score of {blind.variant} is {blind.score}:"
        )
        clipped = (
            f" ({gain.ranking.signed()} in the ranking score)" if is_contradicted(gain) else ""
        )
        yield f"  {_against(gain, 'ERM')}{clipped}"
        if blind.variant != CLASS_BALANCED and blind.against_class_balanced:
            yield f"  {_against(blind.against_class_balanced, CLASS_BALANCED)}"
        if blind.control_cost:
            yield f"  On the controls, its score is {_cost(blind.control_cost)}"


def _against(gain: Gain, rival: str) -> str:
    return f"{gain.signed()} against {rival} selected the same way ({percent(gain.scores[1])})"
