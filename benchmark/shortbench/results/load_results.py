"""`sb.load_results`."""

from pathlib import Path
from typing import Any

from pandas import DataFrame

from shortbench.results.current import current_runs
from shortbench.results.from_store import summary_of_run
from shortbench.runs.store import Run, outdated, stored_runs
from shortbench.support.defaults import DEFAULT_STORE


def load_results(store: str | Path = DEFAULT_STORE, *, everything: bool = False) -> DataFrame:
    """Returns a row for each run: its settings (`method.members`, …), seeds, metrics and `path`.

    Trials of searches, and runs on earlier code or data, come only with `everything`.
    """
    read = stored_runs if everything else current_runs
    return DataFrame([row_of(run) for run in read(Path(store).expanduser())])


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
        "failed_members": summary_of_run(run).failed_members,
        "outdated": outdated(run),
    }
