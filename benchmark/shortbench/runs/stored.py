"""Reading finished runs: `sb.load_run`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors.torch import load as unpack_tensors
from torch import Tensor

from shortbench.models.recipe import Recipe
from shortbench.runs.key import TRAINING_VERSION, revision
from shortbench.runs.records import Request, RunRecord
from shortbench.runs.store import (
    FAILURE,
    GRADIENTS,
    MODELS,
    PREDICTIONS,
    RECORD,
    Slot,
    unpack_predictions,
)
from shortbench.scoring.metrics import Predictions
from shortbench.support.console import warn
from shortbench.support.errors import UsageError
from shortbench.support.files import slug
from shortbench.support.formats import NewerFormatError
from shortbench.support.watching import digest_at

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


def dataset_reference(run: Run) -> str:
    request = Slot(run.path).last_request()
    return request.dataset if request else run.record.setup.dataset.id


def stored_runs(store: Path, dataset_id: str | None = None) -> list[Run]:
    if not store.is_dir():
        raise UsageError(f"There is no store of runs at {store}.")
    runs = runs_in(sorted(store.glob(f"{slug(dataset_id) if dataset_id else '*'}/*/*/")))
    return [run for run in runs if dataset_id in (None, run.record.setup.dataset.id)]


def runs_in(folders: Iterable[Path]) -> Iterator[Run]:
    """Those that can be read. The others are named."""
    for folder in folders:
        try:
            if record := Slot(folder).load():
                yield Run(folder, record)
        except NewerFormatError as error:
            warn(str(error))


def outdated(run: Run) -> str:
    """What has changed since it ran, if anything."""
    setup, opened = run.record.setup, run.record.opened
    cause = changed_since(setup.suite_code, setup.recipe, Slot(run.path).last_request())
    return cause or ("older code" if opened and _any_edited(opened.files) else "")


def changed_since(suite_code: str | None, recipe: Recipe, request: Request | None) -> str:
    if suite_code != TRAINING_VERSION + revision(recipe):
        return "older shortbench"
    return "older code" if request and _any_edited(request.files) else ""


def _any_edited(files: Mapping[Path, str]) -> bool:
    """It looks only at those that are still there: a store may have come from another machine."""
    return any(digest_at(path) != digest for path, digest in files.items() if path.exists())
