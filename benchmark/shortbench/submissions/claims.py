"""Checking what a submission says of itself against its dataset, its suite and the search."""

from collections.abc import Iterator, Sequence
from itertools import product

from shortbench.data.spec import search_level, search_metric
from shortbench.data.suites import find_suite
from shortbench.methods.space import TRIALS, points_in, recipe_space
from shortbench.methods.track import tuning_level
from shortbench.results.entry import Entry
from shortbench.results.scores import RunScores
from shortbench.results.search import best_trial
from shortbench.results.tuning import is_choice_of
from shortbench.support.errors import ShortbenchError
from shortbench.support.settings import setting_text, validated


def false_claims(entry: Entry, runs: Sequence[RunScores]) -> Iterator[str]:
    yield from _seeds(entry, runs)
    yield from _protocol(entry)
    yield from _fingerprints(entry, runs)
    yield from _search(entry)
    yield from _place_in_suite(entry, runs)


def _seeds(entry: Entry, runs: Sequence[RunScores]) -> Iterator[str]:
    (data_seeds, train_seeds), spec = entry.seeds, entry.spec
    if data_seeds > spec.data_seeds or train_seeds > spec.train_seeds:
        yield f"It has seeds beyond the protocol's {spec.data_seeds} × {spec.train_seeds}."
        return
    found = [(run.data_seed, run.train_seed) for run in runs]
    wanted = list(product(range(data_seeds), range(train_seeds)))
    for seeds in sorted({*found, *wanted}):
        if found.count(seeds) != wanted.count(seeds):
            fault = "missing" if seeds not in found else "repeated or not among those declared"
            yield f"The run of seeds {seeds[0]}/{seeds[1]} is {fault}."


def _protocol(entry: Entry) -> Iterator[str]:
    spec, stated, tuning = entry.spec, entry.dataset.parameters, entry.tuning
    try:
        if validated(type(spec.parameters), stated, "dataset").model_dump(mode="json") != stated:
            yield "The dataset's parameters are incomplete."
    except ShortbenchError as error:
        yield str(error)
    if entry.select and not spec.selections:
        yield f"{spec.name} has no member selection."
    if tuning.on == "nothing" and (tuning.trials or tuning.by_hand):
        yield "It was tuned, but does not say on what."


def _fingerprints(entry: Entry, runs: Sequence[RunScores]) -> Iterator[str]:
    fingerprints = {run.data_seed: run.fingerprint for run in runs}
    if any(run.fingerprint != fingerprints[run.data_seed] for run in runs):
        yield "Runs with the same data seed have different fingerprints."
    if entry.spec.data_seeds > 1 and len(set(fingerprints.values())) < len(fingerprints):
        yield "Different data seeds have the same fingerprint."
    if entry.dataset.canonical and not any(key.startswith("dataset.") for key in entry.changes):
        for seed, pinned in enumerate(entry.spec.fingerprints):
            if not fingerprints.get(seed, pinned).startswith(pinned):
                yield f"Data seed {seed} is said to be canonical, but has another fingerprint."


def _search(entry: Entry) -> Iterator[str]:
    search, spec, method = entry.search, entry.spec, entry.method
    if search is None:
        return
    space, of_the_task = search.space or [], recipe_space(spec, entry.recipe)
    others = set(search.searched[len(of_the_task) :])
    hyperparameters = {f"method.{name}" for name in method.hyperparameters}
    metric = search_metric(spec)
    if space[: len(of_the_task)] != of_the_task or not others <= hyperparameters:
        yield "Its search space is not the task's rate and decay, and then the method's own ranges."
    elif len(search.trials) != TRIALS:
        yield f"Its search has {len(search.trials)} trials, and everyone's has {TRIALS}."
    else:
        if entry.defaults.keys() & {dimension.key for dimension in of_the_task}:
            yield "Its first trial does not have the recipe's rate and decay."
        for number, point in enumerate(points_in(space)):
            if search.trials[number].settings != entry.defaults | point:
                yield f"Trial {number + 1} of its search is not at the fixed point of its space."
        if not is_choice_of(search, entry):
            best = search.trials.index(best_trial(search.trials, metric.higher_is_better)[0])
            yield f"It is not the choice of its search, whose best trial is number {best + 1}."
    if search.metric != metric.name:
        yield f"Its search chose by {search.metric}, and not by {metric.name}."
    if (search.method, search.code, search.dataset) != (method.name, method.code, entry.dataset):
        yield "Its search was made with another method, other code or other data."
    tuning = entry.tuning
    if tuning.trials < TRIALS or tuning_level(tuning.on, search_level(spec)) != tuning.on:
        yield "Its tuning leaves out its search."


def _place_in_suite(entry: Entry, runs: Sequence[RunScores]) -> Iterator[str]:
    in_suite, method, tier = entry.in_suite, entry.method, entry.saw.tier
    if in_suite is None:
        if any(run.failed for run in runs):
            yield "Only a suite's entry can have runs that failed."
        return
    suite = find_suite(in_suite.suite)
    if suite.id != in_suite.suite or entry.spec.id not in suite.tasks:
        yield f"{entry.spec.id} is not a task of {in_suite.suite}."
    if in_suite.tier != tier:
        yield f"It is in the tier {tier}, and says otherwise."
    changed = (name for name in entry.held if name in method.changed)
    values = (setting_text(name, method.hyperparameters.get(name)) for name in changed)
    if entry.name.partition(":")[0] != method.name or not all(v in entry.name for v in values):
        yield f"It is {method.label()}, and goes by the name {entry.name}."
    if tier != "blind" and entry.search is None:
        yield f"An entry in the tier {tier} needs the standard search."
