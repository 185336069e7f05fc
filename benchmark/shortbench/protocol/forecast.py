"""How long the missing runs of a sweep will take."""

import statistics
import time
import warnings
from collections.abc import Sequence
from contextlib import chdir, suppress

import torch
from torch import Tensor

from shortbench.data.changes import recipe_settings
from shortbench.data.dataset import folds_of
from shortbench.data.feature_cache import as_inputs
from shortbench.methods.access import allowed
from shortbench.methods.journal import Journal
from shortbench.methods.method_files import working_folder
from shortbench.methods.task import Task
from shortbench.results.tables import Table, Value, as_text
from shortbench.runs.isolation import isolated
from shortbench.runs.job import Job
from shortbench.runs.runner import count_line, distinct, missing_from
from shortbench.support.progress import duration, progress

_SECONDS_TO_TRUST = 0.7
_MOST_EPOCHS = 4
_FEWEST_ROWS = 32
_MOST_REHEARSALS = 30


def forecast(jobs: Sequence[Job], at_once: int) -> tuple[str, list[str]]:
    """A row for each method and recipe. Its time is that of its finished runs, or else is scaled
    up from a rehearsal on a sample. Also gives the errors of rehearsals."""
    kinds: dict[tuple[str, str], list[Job]] = {}
    for job in distinct(jobs):
        changes = recipe_settings(job.experiment.spec, job.setup.recipe)
        label = job.setup.method.label({f"recipe.{k}": v for k, v in changes.items()})
        kinds.setdefault((job.setup.dataset.id, label), []).append(job)
    rows: list[list[Value]] = []
    faults, work, longest, unknown = [], 0.0, 0.0, 0
    with progress("Timing a sample of each kind of run", len(kinds)) as advance:
        for number, (names, own) in enumerate(kinds.items()):
            times = [record.seconds for job in own if (record := job.trained())]
            left = len(own) - len(times)
            seconds = statistics.fmean(times) if times else None
            if seconds is None and number < _MOST_REHEARSALS and can_run_here(own[0]):
                try:
                    seconds = rehearse(own[0])
                except Exception as error:
                    faults.append(f"{names[1]} on {names[0]}: {type(error).__name__}: {error}")
            rows.append(
                [*names, len(own), len(times), "?" if seconds is None else duration(seconds)]
            )
            work += left * (seconds or 0)
            longest = max(longest, (seconds or 0) * (left > 0))
            unknown += left * (seconds is None)
            advance(1)
    table = as_text(Table(["Dataset", "Method", "Runs", "Trained", "Each"], rows, left=2))
    wall = duration(max(work / at_once, longest))
    rest = f", without {unknown:,} runs that could not be timed here" if unknown else ""
    expected = (
        f"Expected: about {wall} with {at_once} at once ({duration(work)} of training){rest}."
    )
    return f"{table}\n\n{count_line(jobs, len(missing_from(jobs)))}\n{expected}", faults


def can_run_here(job: Job) -> bool:
    return job.experiment.device.type != "cuda" or torch.cuda.is_available()


def rehearse(job: Job) -> float:
    """On one thread, as a worker would."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with warnings.catch_warnings(action="ignore"):
            with suppress(Exception):  # a method may need all its epochs, or more examples
                return _scaled_up(job, min(job.experiment.recipe.epochs, _MOST_EPOCHS), batches=1)
            return _scaled_up(job, job.experiment.recipe.epochs, batches=4)
    finally:
        torch.set_num_threads(threads)


def _scaled_up(job: Job, epochs: int, batches: int) -> float:
    """The sample doubles until it takes long enough to tell."""
    experiment = job.experiment
    recipe, folds = (
        experiment.recipe.replace(epochs=epochs),
        folds_of(job.dataset()),
    )
    seen = {name: folds[0][name] for name in experiment.spec.splits_for("train", "val", "ood_val")}

    def seconds_on(share: float) -> float:
        sample = {k: split.subset(_spread(len(split), share)) for k, split in seen.items()}
        inputs = as_inputs(sample, recipe, experiment.device)
        data = allowed(experiment.spec, inputs, experiment.uses, experiment.device)
        task = Task(data, recipe, experiment.device, 0, Journal("Rehearsing"))
        start = time.perf_counter()
        method = experiment.method.model_copy(deep=True)
        with isolated(method, 0, experiment.device), chdir(working_folder(type(method))):
            method.fit(task)
        return time.perf_counter() - start

    share = min(batches * recipe.batch_size / len(seen["train"]), 1)
    seconds_on(share)  # the first call also loads libraries, and may compile the kernel
    seconds = seconds_on(share)
    while seconds < _SECONDS_TO_TRUST and share < 1:
        seconds = seconds_on(share := min(2 * share, 1))
    return seconds / share * experiment.recipe.epochs / epochs * len(folds)


def _spread(rows: int, share: float) -> Tensor:
    """Evenly over the split, whose rows may be in order of class."""
    count = min(max(round(share * rows), _FEWEST_ROWS), rows)
    return torch.arange(count) * rows // count
