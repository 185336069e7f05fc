"""The one rule by which every reader of a store picks its runs."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from shortbench.data.registry import find_dataset, is_registered
from shortbench.data.spec import DatasetSpec
from shortbench.results.search import searches_for
from shortbench.runs.records import Request, Setup
from shortbench.runs.store import Slot
from shortbench.runs.stored import Run, dataset_reference, outdated, stored_runs
from shortbench.support import hub
from shortbench.support.console import counted, note, warn
from shortbench.support.errors import ShortbenchError, UsageError


def current_runs(store: Path, spec: DatasetSpec | None = None) -> list[Run]:
    """One run for each configuration and pair of seeds, on one dataset or on all.

    It says what it leaves out, and which of the rest would be trained anew if they were asked for.
    """
    stored = stored_runs(store, spec.id if spec else None)
    requests = {run.path: Slot(run.path).last_request() for run in stored}
    selected = {_trained_at(run) for run in stored if run.record.setup.select}

    def is_first_step(run: Run) -> bool:
        """Of a run with selected members, which has all its scores."""
        return not (requests[run.path] or run.record.setup.select) and _trained_at(run) in selected

    runs = [run for run in stored if not is_first_step(run)]
    asked = [run for run in runs if not _is_trial(run, requests[run.path], store)]
    times = {
        run.path: own.time if (own := requests[run.path]) else run.record.ended for run in runs
    }
    asked.sort(key=lambda run: times[run.path])
    present = _on_present_data(asked, spec)
    current = _of_the_latest_versions(present, times)

    _say("Left out", runs, asked, "that only a search has needed")
    _say("Left out", asked, present, "on other data of that name")
    _say("Left out", present, current, "of other code or data than you last ran")
    stale: dict[str, list[Run]] = {}
    for group in by_configuration(current):
        stale.setdefault(outdated(group[0]), []).extend(group)
    for cause in sorted(stale.keys() - {""}):
        _say("Outdated", stale[cause], [], f"made by {cause}")
    return current


def _trained_at(run: Run) -> tuple[Path, datetime]:
    return run.path.parent, run.record.ended


def _is_trial(run: Run, request: Request | None, store: Path) -> bool:
    """Release 0.1 left its trials without a request, so the log of searches has to tell."""
    if request is not None or run.record.setup.trial:
        return request is None or request.trial
    setup, settings = run.record.setup, run.record.setup.settings()
    try:
        searches = searches_for(store, setup.dataset.id, setup.method.name)
    except UsageError as error:
        warn(str(error))
        return False
    return any(
        all(settings.get(key) == value for key, value in trial.settings.items())
        for search in searches
        if search.method is None
        and (search.code, search.dataset) == (setup.method.code, setup.dataset)
        for trial in search.trials
    )


def _on_present_data(runs: Sequence[Run], spec: DatasetSpec | None) -> list[Run]:
    """A user's own images can change, or another set take their name, without a new version."""
    latest = {run.record.setup.dataset.id: run for run in runs}
    pins = {}
    for name in latest.keys() - set(filter(is_registered, latest)):
        if spec is None and dataset_reference(latest[name]).startswith(hub.PREFIX):
            continue  # reading a store needs no network
        with suppress(ShortbenchError):  # the data may be on another machine
            own = spec or find_dataset(dataset_reference(latest[name])).spec
            pins[name] = own.fingerprints if own.fixed else ()
    setups = ((run, run.record.setup) for run in runs)
    return [run for run, s in setups if s.fingerprint.startswith(pins.get(s.dataset.id) or "")]


def _of_the_latest_versions(runs: Sequence[Run], times: dict[Path, datetime]) -> list[Run]:
    """No configuration mixes versions of the method, of the suite or of the data. `runs` are in
    the order in which they were asked for."""

    def method(s: Setup) -> tuple[str, str, str]:
        return s.dataset.id, s.method.name, s.suite_code

    def version(run: Run) -> tuple[object, ...]:
        s = run.record.setup  # where the code is unknown, only the runs of one call share it
        return s.suite_code, s.spec, s.weights, s.method.code or times[run.path]

    described = [(run, run.record.setup, configuration(run.record.setup)) for run in runs]
    codes = {method(s): s.method.code for _, s, _ in described}
    versions = {own: version(run) for run, _, own in described}
    data = {(own, s.data_seed): s.fingerprint for _, s, own in described}
    read = {
        (own, path): digest for run, _, own in described for path, digest in _opened(run).items()
    }
    kept = {
        (own, s.data_seed, s.train_seed): run
        for run, s, own in described
        if s.method.code == codes[method(s)]
        and version(run) == versions[own]
        and s.fingerprint == data[own, s.data_seed]
        and all(read[own, path] == digest for path, digest in _opened(run).items())
    }
    return [kept[key] for key in sorted(kept)]


def _opened(run: Run) -> dict[Path, str]:
    return run.record.opened.files if run.record.opened else {}


def _say(heading: str, runs: Sequence[Run], but_for: Sequence[Run], why: str) -> None:
    others = {run.path for run in but_for}
    setups = (run.record.setup for run in runs if run.path not in others)
    for (method, dataset), count in Counter((s.method.name, s.dataset.id) for s in setups).items():
        note(f"{heading}: {counted(count, 'run')} of {method} on {dataset}, {why}.")


def configuration(setup: Setup) -> str:
    """What the runs of one experiment have in common, whatever their seeds and code."""
    varying: dict[str, Any] = dict.fromkeys(["data_seed", "train_seed", "fingerprint"], True)
    varying |= dict.fromkeys(["spec", "weights", "suite_code", "device"], True)
    varying["method"] = {"code"}
    return json.dumps(setup.model_dump(mode="json", exclude=varying), sort_keys=True)


def by_configuration(runs: Iterable[Run]) -> list[list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(configuration(run.record.setup), []).append(run)
    return list(groups.values())
