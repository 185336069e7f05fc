"""Whether an entry had the standard search, and is its choice."""

from collections.abc import Iterator

from shortbench.data.changes import recipe_with
from shortbench.data.spec import DatasetSpec, search_level, search_metric
from shortbench.methods.space import TRIALS, points_in, recipe_space
from shortbench.methods.track import Select, tuning_level
from shortbench.models.recipe import Recipe
from shortbench.results.search import Search, best_trial
from shortbench.results.submission import Submission
from shortbench.runs.records import MethodInfo
from shortbench.support.errors import UsageError
from shortbench.support.settings import split_settings


def search_faults(s: Submission, spec: DatasetSpec) -> Iterator[str]:
    if (search := s.search) is None:
        return
    space, wanted = search.space or [], recipe_space(spec, s.recipe)
    keys, own = [d.key for d in space], {f"method.{name}" for name in s.method.hyperparameters}
    if space[: len(wanted)] != wanted or not own >= set(keys[len(wanted) :]):
        yield "Its search space is not the task's rate and decay, and then the method's own ranges."
    elif len(search.trials) != TRIALS:
        yield f"Its search has {len(search.trials)} trials, and everyone's has {TRIALS}."
    else:
        defaults = search.trials[0].settings
        if defaults.keys() & {d.key for d in wanted}:
            yield "Its first trial does not have the recipe's rate and decay."
        for number, (trial, point) in enumerate(
            zip(search.trials, points_in(space), strict=True), 1
        ):
            if trial.settings != defaults | point:
                yield f"Trial {number} of its search is not at the fixed point of its space."
        yield from choice_faults(search, spec, s.method, s.recipe, s.select)
    metric = search_metric(spec)
    if search.metric != metric.name:
        yield f"Its search chose by {search.metric}, and not by {metric.name}."
    if (search.method, search.code, search.dataset) != (s.method.name, s.method.code, s.dataset):
        yield "Its search was made with another method, other code or other data."
    if s.tuning.trials < TRIALS or tuning_level(s.tuning.on, search_level(spec)) != s.tuning.on:
        yield "Its tuning leaves out its search."


def choice_faults(
    search: Search, spec: DatasetSpec, method: MethodInfo, recipe: Recipe, select: Select | None
) -> Iterator[str]:
    best = best_trial(search.trials, search_metric(spec).higher_is_better)
    trial, best_select = best or (search.trials[0], None)
    try:
        sections = split_settings(trial.settings, ("method", "recipe"))
        same_recipe = _plain(recipe_with(spec, sections["recipe"])) == _plain(recipe)
    except UsageError as error:
        yield f"Its best trial cannot be run. {error}"
        return
    # A chosen value that spells out what None stands for is stored as None.
    choices = {own.key for own in search.space or () if own.scale == "choice"}
    same_method = sections["method"].keys() == method.hyperparameters.keys() and all(
        value == sections["method"][name] or (value is None and f"method.{name}" in choices)
        for name, value in method.hyperparameters.items()
    )
    stated = all(trial.settings.get(key) == value for key, value in search.choice.items())
    if not (same_method and same_recipe and stated and select == search.select == best_select):
        number = search.trials.index(trial) + 1
        yield f"It is not the choice of its search, whose best trial is number {number}."


def _plain(recipe: Recipe) -> Recipe:
    return recipe.model_copy(update={"rate_for_loss": {}})
