"""Reading a store: `sb.load_results` and `sb.load_run`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors.torch import load as unpack_tensors
from torch import Tensor

from shortbench.datasets.registry import is_registered
from shortbench.runs.store import (
    FAILURE,
    GRADIENTS,
    MODELS,
    PREDICTIONS,
    RECORD,
    Slot,
    unpack_predictions,
)
from shortbench.schemas.run import RunRecord, Setup
from shortbench.schemas.spec import DatasetSpec
from shortbench.scoring.metrics import Predictions
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_STORE
from shortbench.support.errors import UsageError

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Run:
    """One finished run. `record` is its record.json."""

    path: Path
    record: RunRecord

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def metrics(self) -> dict[str, float]:
        return self.record.metrics

    @cached_property
    def history(self) -> "DataFrame":
        """A row for each stage, epoch and member, and one for each `task.log` outside training."""
        from pandas import DataFrame

        rows = []
        for entry in self.record.history:
            members = len(entry["loss"]) if isinstance(entry.get("loss"), list) else 0
            each = {k: v for k, v in entry.items() if isinstance(v, list) and len(v) == members}
            rows += [
                {**entry, "member": member, **{key: values[member] for key, values in each.items()}}
                for member in range(members)
            ] or [entry]
        return DataFrame(rows)

    @cached_property
    def predictions(self) -> Predictions:
        """`.labels[split]` is [N], and `.member_labels[split]` is [M, N], in the split's order."""
        return unpack_predictions(Slot(self.path).read(PREDICTIONS))

    @cached_property
    def models(self) -> list[dict[str, Tensor]]:
        """Each member's state dict."""
        states: list[dict[str, Tensor]] = [{} for _ in range(self.record.members)]
        tensors = self._tensors(MODELS, "weights. Evaluate it again with --save-models")
        for key, tensor in tensors.items():
            member, _, name = key.partition(".")
            states[int(member)][name] = tensor
        return states

    @cached_property
    def gradient_maps(self) -> Tensor:
        """Each member's mean absolute input gradient on validation images: [M, H, W]."""
        return self._tensors(
            GRADIENTS, "input gradients: they are kept for differentiable models of small images"
        )["maps"]

    def _tensors(self, file: str, what: str) -> dict[str, Tensor]:
        if file not in self.record.files:
            raise UsageError(f"The run in {self.path} has no {what}.")
        return unpack_tensors(Slot(self.path).read(file))


def load_run(path: str | Path) -> Run:
    """The run in a folder of the store, as `load_results` and `Result.runs` give its `path`."""
    folder = Path(path).expanduser()
    folder = folder.parent if folder.name == RECORD else folder
    if record := Slot(folder).load():
        return Run(folder, record)
    if (folder / FAILURE).is_file():
        raise UsageError(
            f"That run did not finish. Its history and error are in {folder / FAILURE}"
        )
    raise UsageError(f"{folder} holds no finished run. Runs lie in STORE/DATASET/METHOD/KEY.")


def edited_since(run: Run) -> list[Path]:
    """The method's files that are no longer as they were."""
    request = Slot(run.path).last_request()
    return request.edited_files() if request else []


def dataset_reference(run: Run) -> str:
    request = Slot(run.path).last_request()
    return request.dataset if request else run.record.setup.dataset.id


def load_results(store: str | Path = DEFAULT_STORE, *, everything: bool = False) -> "DataFrame":
    """A row for each run: its settings (`method.members`, …), seeds, metrics and `path`.

    Runs of a method's earlier code and the trials of searches come only with `everything`.
    """
    from pandas import DataFrame

    runs = stored_runs(Path(store).expanduser())
    return DataFrame([row_of(run) for run in (runs if everything else current_runs(runs))])


def stored_runs(store: Path, dataset_id: str = "*") -> list[Run]:
    if not store.is_dir():
        raise UsageError(f"There is no store of runs at {store}.")
    slots = [Slot(file.parent) for file in sorted(store.glob(f"{dataset_id}/*/*/{RECORD}"))]
    return [Run(slot.folder, record) for slot in slots if (record := slot.load())]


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
