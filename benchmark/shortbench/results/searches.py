"""The log of a method's searches, and what it means for a submission."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from shortbench.data.registry import find_dataset
from shortbench.methods.method_code import code_digest
from shortbench.methods.registry import find_method, name_of
from shortbench.methods.track import TunedOn, tuning_level
from shortbench.models.recipe import Recipe
from shortbench.results.search import Search, SearchLog, searched_keys
from shortbench.results.submission import Tuning
from shortbench.runs.plan import Experiment
from shortbench.runs.records import MethodInfo, Setup
from shortbench.runs.store import method_folder
from shortbench.runs.stored import runs_in
from shortbench.support.console import note
from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to
from shortbench.support.formats import read_record, to_json
from shortbench.support.locks import locked
from shortbench.support.settings import split_settings


def searches_for(store: Path, dataset_id: str, method: str) -> list[Search]:
    path = _log_path(store, dataset_id, method)
    searches = [s for s in _read_log(path).searches if s.dataset.id == dataset_id]
    names: dict[str | None, str] = {}
    if any(search.method is None for search in searches):  # its runs tell whose it was
        known = (run.record.setup.method for run in runs_in(path.parent.glob("*/")))
        names = {own.code: own.name for own in known if own.code}
    return [s for s in searches if (s.method or names.get(s.code, method)) == method]


def _tuned_on(method: MethodInfo, searches: Sequence[Search], declared: str = "nothing") -> TunedOn:
    """The most telling data that the method's author, any search or the user has looked at."""
    return tuning_level(method.tuned_on, declared, *(search.tuned_on for search in searches))


def known_tuning(store: Path, setup: Setup) -> TunedOn:
    return _tuned_on(
        setup.method, _searches_behind(store, setup.dataset.id, setup.method, setup.recipe)
    )


def _searches_behind(
    store: Path, dataset_id: str, method: MethodInfo, recipe: Recipe
) -> list[Search]:
    """Every grid, and each standard search that it has gone on from. Without that exception, no
    method could be in both the blind and the validated tier."""
    searches = searches_for(store, dataset_id, method.name)
    settings = {f"method.{key}": value for key, value in method.hyperparameters.items()}
    settings |= {f"recipe.{key}": value for key, value in recipe}
    return [search for search in searches if search.space is None or _has_moved(settings, search)]


def _has_moved(settings: Mapping[str, Any], search: Search) -> bool:
    """Whether a searched hyperparameter has left the default that it had then, as when an author
    takes up the search's choice; or the rate and decay are the chosen ones."""
    defaults = search.trials[0].settings
    searched = defaults.keys() & settings.keys() & set(searched_keys(search))
    chosen = {k: v for k, v in search.choice.items() if k.startswith("recipe.")}
    moved = any(settings[key] != defaults[key] for key in searched)
    return moved or (bool(chosen) and all(settings[key] == value for key, value in chosen.items()))


def last_search(
    store: Path, method: str, dataset: str, settings: Mapping[str, Any]
) -> Search | None:
    """The latest on the same problem, with its choice as far as the method still has it."""
    cls, definition = find_method(method)[0], find_dataset(dataset)
    parameters = definition.parameters(split_settings(settings)["dataset"]).model_dump(mode="json")
    for search in reversed(searches_for(store, definition.spec.id, name_of(cls))):
        if search.dataset.parameters == parameters:
            note(f"Taking what the last search chose by {search.metric}, where nothing is set.")
            if search.method and search.code != code_digest(cls):
                note("The method's code has changed since that search.")
            fields = {f"method.{name}" for name in cls.model_fields}
            choice = {
                k: v for k, v in search.choice.items() if k in fields or k.startswith("recipe.")
            }
            return search.model_copy(update={"choice": choice})
    return None


def declaration(
    store: Path, experiment: Experiment, search: Search | None, declared: str | None
) -> Tuning:
    """How it was tuned. What is neither a default nor `search`'s choice must be declared."""
    method, choice = experiment.method_info, dict(search.choice) if search else {}
    if search and search.space is not None:  # its choice also has what was held by hand
        choice = {own.key: choice[own.key] for own in search.space if own.key in choice}
    by_hand = [
        name
        for name, value in method.hyperparameters.items()
        if (value != choice[key] if (key := f"method.{name}") in choice else name in method.changed)
    ]
    # None may be the resolved form of a value that the search chose.
    by_hand = [k for k in by_hand if k in method.changed or method.hyperparameters[k] is not None]
    if by_hand and declared is None:
        raise UsageError(
            f"You have set {', '.join(by_hand)} by hand. Say what you chose it on: "
            f"--tuned-on {'|'.join(get_args(TunedOn))}."
        )
    if search:
        searches = searches_for(store, experiment.spec.id, method.name)
    else:
        searches = _searches_behind(store, experiment.spec.id, method, experiment.recipe)
    return Tuning(
        on=_tuned_on(method, searches, declared or "nothing"),
        trials=_count_trials(searches),
        by_hand=_tuned_on(method, [], declared or "nothing") != "nothing",
    )


def _count_trials(searches: Sequence[Search]) -> int:
    """The different configurations tried, with each version of the code counted apart."""
    return len(
        {
            json.dumps([s.dataset.parameters, s.code, t.settings], sort_keys=True)
            for s in searches
            for t in s.trials
        }
    )


def _log_path(store: Path, dataset_id: str, method: str) -> Path:
    return method_folder(store, dataset_id, method) / "tuning.json"


def _read_log(path: Path) -> SearchLog:
    return read_record(SearchLog, path) if path.exists() else SearchLog()


def log_search(search: Search, store: Path, method: str) -> None:
    path = _log_path(store, search.dataset.id, method)
    with writing_to(path.parent, "--out"), locked(path.with_suffix(".lock")):
        earlier = [own for own in _read_log(path).searches if own != search]
        log = SearchLog(searches=[*earlier, search])
        write_atomically(path, to_json(log, indent=1))
