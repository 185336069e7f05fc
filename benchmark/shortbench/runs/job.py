"""Getting one run: from the store if it is there, else by training."""

import traceback
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import save as pack_tensors
from torch import nn

from shortbench.datasets.dataset import Dataset, identity_of
from shortbench.methods.predictor import Predictor
from shortbench.runs.experiment import Experiment
from shortbench.runs.fit import Fit, with_selection
from shortbench.runs.store import (
    FAILURE,
    GRADIENTS,
    MODELS,
    PREDICTIONS,
    Slot,
    pack_predictions,
    unpack_predictions,
)
from shortbench.schemas.run import Request, RunRecord, Setup
from shortbench.support.console import note, warn


@dataclass(frozen=True)
class Job:
    experiment: Experiment
    data_seed: int
    train_seed: int
    store: Path
    request: Request | None
    """None for a trial of a search."""
    force: bool = False
    save_models: bool = False

    def __str__(self) -> str:
        seeds = f"data seed {self.data_seed}, training seed {self.train_seed}"
        return f"{self.experiment.method_info.label()} ({seeds})"


@dataclass(frozen=True)
class Outcome:
    record: RunRecord
    folder: Path
    stored: bool
    """Whether it was there already."""


def obtain(job: Job, patient: bool = True) -> Outcome:
    dataset = job.experiment.dataset(job.data_seed)
    setup = job.experiment.setup(identity_of(dataset), job.train_seed)
    slot = Slot.of(job.store, setup)
    with slot.locked(patient=patient):
        record = None if job.force else slot.load()
        if record is not None and (MODELS in record.files or not job.save_models):
            outcome = Outcome(record, slot.folder, stored=True)
        else:
            outcome = Outcome(_train(job, dataset, setup, slot), slot.folder, stored=False)
        if job.experiment.select is not None:
            outcome = _select(job, dataset, outcome)
        if job.request is not None:
            Slot(outcome.folder).save_request(job.request)
        return outcome


def _train(job: Job, dataset: Dataset, setup: Setup, slot: Slot) -> RunRecord:
    fit = Fit(setup, dataset, job.experiment.device, title=str(job))
    try:
        fitted = fit.run(job.experiment.method)
    except BaseException:
        slot.save_failure(fit.failure(traceback.format_exc()))
        note(f"{job} did not finish. Its history is in {slot.folder / FAILURE}")
        raise
    files = {PREDICTIONS: pack_predictions(fitted.predictions)}
    if fitted.gradient_maps is not None:
        files[GRADIENTS] = pack_tensors({"maps": fitted.gradient_maps.cpu()})
    if job.save_models:
        files[MODELS] = _pack_models(fitted.predictor)
    return slot.save(fitted.record, files)


def _select(job: Job, dataset: Dataset, trained: Outcome) -> Outcome:
    files = {name: Slot(trained.folder).read(name) for name in trained.record.files}
    record = with_selection(trained.record, dataset, unpack_predictions(files[PREDICTIONS]))
    slot = Slot.of(job.store, record.setup)
    if slot.load() != record:
        record = slot.save(record, files)
    return Outcome(record, slot.folder, trained.stored)


def _pack_models(predictor: Predictor) -> bytes:
    tensors = {}
    for number, member in enumerate(predictor.members):
        if not isinstance(member, nn.Module):
            warn(f"Member {number} is not a torch module, so its weights are not saved.")
            continue
        for name, tensor in member.state_dict(prefix=f"{number}.").items():
            tensors[name] = tensor.cpu().contiguous().clone()  # members may share storage
    return pack_tensors(tensors)
