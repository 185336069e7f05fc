"""How long the missing runs of a sweep will take."""

import statistics
import time
import warnings
from collections.abc import Sequence

import torch
from tabulate import tabulate

from shortbench.datasets.dataset import folds_of
from shortbench.datasets.features import as_inputs
from shortbench.methods.access import allowed
from shortbench.methods.journal import Journal
from shortbench.methods.task import Task
from shortbench.runs.census import Located
from shortbench.runs.job import Job
from shortbench.support.console import duration, progress
from shortbench.sweeps.completion import missing_from

_SECONDS_TO_TRUST = 0.7
_MOST_EPOCHS = 4
_MOST_REHEARSALS = 30


def count_line(runs: Sequence[Located]) -> str:
    total, missing = len({run.result for run in runs}), len(missing_from(runs))
    return f"{total:,} runs: {total - missing:,} done, {missing:,} to do."


def forecast(runs: Sequence[Located], at_once: int) -> str:
    """A row for each method and recipe. Its time is that of its finished runs, or else is scaled
    up from a rehearsal on a sample."""
    kinds: dict[tuple[str, str], list[Located]] = {}
    for run in {run.result: run for run in runs}.values():
        changes = run.job.experiment.spec.settings_for(run.setup.recipe)
        label = run.setup.method.label({f"recipe.{k}": v for k, v in changes.items()})
        kinds.setdefault((run.setup.dataset.id, label), []).append(run)
    rows, work, longest, unknown = [], 0.0, 0.0, 0
    with progress("Timing a sample of each kind of run", len(kinds)) as advance:
        for number, (names, own) in enumerate(kinds.items()):
            times = [record.seconds for run in own if (record := run.training.load())]
            left = len(own) - len(times)
            seconds = statistics.fmean(times) if times else None
            if seconds is None and number < _MOST_REHEARSALS:
                seconds = _rehearse(own[0].job)
            rows.append(
                [*names, len(own), len(times), "?" if seconds is None else duration(seconds)]
            )
            work += left * (seconds or 0)
            longest = max(longest, (seconds or 0) * (left > 0))
            unknown += left * (seconds is None)
            advance(1)
    header = ["Dataset", "Method", "Runs", "Trained", "Each"]
    table = tabulate(
        rows, header, colalign=["left", "left", "right", "right", "right"], disable_numparse=True
    )
    wall = duration(max(work / at_once, longest))
    rest = f", without {unknown:,} runs that could not be timed here" if unknown else ""
    expected = (
        f"Expected: about {wall} with {at_once} at once ({duration(work)} of training){rest}."
    )
    return f"{table}\n\n{count_line(runs)}\n{expected}"


def _rehearse(job: Job) -> float | None:
    """On one thread, as a worker would. The sample doubles until it takes long enough to tell."""
    experiment, threads = job.experiment, torch.get_num_threads()
    recipe = experiment.recipe.replace(epochs=min(experiment.recipe.epochs, _MOST_EPOCHS))
    folds = folds_of(experiment.dataset(job.data_seed))
    rows = len(folds[0]["train"])
    seen = {name: folds[0][name] for name in experiment.spec.splits_for("train", "val", "ood_val")}

    def seconds_on(share: float) -> float:
        sample = {
            k: split.subset(slice(max(round(share * len(split)), 1))) for k, split in seen.items()
        }
        inputs = as_inputs(sample, recipe, experiment.device)
        data = allowed(experiment.spec, inputs, experiment.uses, experiment.device)
        task = Task(data, recipe, experiment.device, 0, Journal("Rehearsing"))
        start = time.perf_counter()
        experiment.method.model_copy(deep=True).fit(task)
        return time.perf_counter() - start

    torch.set_num_threads(1)
    try:
        with warnings.catch_warnings(action="ignore"):
            share = min(recipe.batch_size / rows, 1)
            seconds = seconds_on(share)  # the first call also loads and warms up libraries
            seconds = seconds_on(share) if seconds < 10 * _SECONDS_TO_TRUST else seconds
            while seconds < _SECONDS_TO_TRUST and share < 1:
                seconds = seconds_on(share := min(2 * share, 1))
    except Exception:  # a method may need the whole of its data, or a GPU that is not here
        return None
    finally:
        torch.set_num_threads(threads)
    return seconds / share * experiment.recipe.epochs / recipe.epochs * len(folds)
