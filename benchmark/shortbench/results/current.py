"""Which of a store's runs still stand for their method and data."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shortbench.datasets.registry import is_registered
from shortbench.runs.store import Slot
from shortbench.runs.stored import Run, stored_runs
from shortbench.schemas.run import Setup
from shortbench.schemas.spec import DatasetSpec
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_STORE

if TYPE_CHECKING:
    from pandas import DataFrame


def edited_since(run: Run) -> list[Path]:
    """The method's files that are no longer as they were."""
    request = Slot(run.path).last_request()
    return request.edited_files() if request else []


def on_present_data(spec: DatasetSpec, runs: Sequence[Run]) -> list[Run]:
    """A user's own images can change, or another set take their name, without a new version."""
    if is_registered(spec.name) or not spec.fixed:
        return list(runs)
    kept = [run for run in runs if run.record.setup.fingerprint.startswith(spec.fingerprints or "")]
    if len(kept) < len(runs):
        note(f"Left out: runs on other data with the name {spec.id} ({len(runs) - len(kept)}).")
    return kept


def configuration(setup: Setup) -> str:
    """What the runs of one experiment have in common, whatever their seeds and code."""
    varying: dict[str, Any] = dict.fromkeys(["data_seed", "train_seed", "fingerprint"], True)
    varying |= {"spec": True, "suite_code": True, "device": True, "method": {"code"}}
    return json.dumps(setup.model_dump(mode="json", exclude=varying), sort_keys=True)


def current_runs(runs: Iterable[Run]) -> list[Run]:
    """Of those that were asked for, one for each configuration and pair of seeds: all from the
    version of the method that was last asked for, and none that mix versions of the suite or
    of the data."""
    requests = ((Slot(run.path).last_request(), run) for run in runs)
    asked = [(request.time, run, run.record.setup) for request, run in requests if request]
    asked.sort(key=lambda item: item[0])
    method_code = {(s.dataset.id, s.method.name): s.method.code for _, _, s in asked}
    # Where the code is unknown, only the runs of one call are sure to have the same.
    versions = [(s.suite_code, s.spec, s.method.code or when) for when, _, s in asked]
    latest = {configuration(s): version for (_, _, s), version in zip(asked, versions, strict=True)}
    data = {(configuration(s), s.data_seed): s.fingerprint for _, _, s in asked}
    kept = {
        (configuration(s), s.data_seed, s.train_seed): run
        for (_, run, s), version in zip(asked, versions, strict=True)
        if s.method.code == method_code[s.dataset.id, s.method.name]
        and version == latest[configuration(s)]
        and s.fingerprint == data[configuration(s), s.data_seed]
    }
    return [kept[key] for key in sorted(kept)]


def by_configuration(runs: Iterable[Run]) -> list[list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(configuration(run.record.setup), []).append(run)
    return list(groups.values())


def load_results(store: str | Path = DEFAULT_STORE, *, everything: bool = False) -> "DataFrame":
    """A row for each run: its settings (`method.members`, …), seeds, metrics and `path`.

    Runs of a method's earlier code and the trials of searches come only with `everything`.
    """
    from pandas import DataFrame

    runs = stored_runs(Path(store).expanduser())
    return DataFrame([row_of(run) for run in (runs if everything else current_runs(runs))])


def row_of(run: Run) -> dict[str, Any]:
    record, setup = run.record, run.record.setup
    return {
        "dataset": setup.dataset.id,
        "method": setup.method.name,
        "data_seed": setup.data_seed,
        "train_seed": setup.train_seed,
        **record.metrics,
        **setup.settings(),
        "uses": ",".join(setup.uses),
        "selection": setup.select,
        "canonical": setup.dataset.canonical,
        "code": setup.method.code,
        **record.model_dump(include={"members", "parameters", "steps", "seconds", "ended"}),
        "path": str(run.path),
    }
