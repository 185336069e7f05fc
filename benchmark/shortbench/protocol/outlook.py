"""What a benchmark will download, and how long it will take."""

import statistics
from collections.abc import Mapping, Sequence

from shortbench.data.feature_cache import may_be_cached
from shortbench.data.sources.loading import to_download
from shortbench.models.backbones.backbone import has_weights
from shortbench.protocol import forecast
from shortbench.runs.plan import Experiment
from shortbench.runs.runner import Runner, missing_from
from shortbench.submissions.entries import Entry
from shortbench.support.console import counted
from shortbench.support.progress import duration
from shortbench.support.records import Record

_IMAGES_A_SECOND = 8
"""Roughly, for a ResNet-50 on one core."""


class Outlook(Record):
    downloads: list[str]
    features: int
    """Images whose frozen features are still to be computed."""
    runs: int
    runs_to_do: int | None
    """None before the store has been looked at."""
    at_once: int
    seconds: float | None
    """Of training, from start to end."""
    timed: bool
    """Whether the method itself was timed. If not, `seconds` are those of the committed ERM."""

    def __str__(self) -> str:
        lines = [f"To download from huggingface.co: {', '.join(self.downloads) or 'nothing'}."]
        if self.features:
            each = duration(self.features / _IMAGES_A_SECOND)
            lines.append(
                f"Once only: the features of {self.features:,} images, {each} on one core."
            )
        runs = counted(self.runs, "run")
        if self.runs_to_do is not None:
            runs += f", of which at most {self.runs_to_do:,} are to do"
        if self.seconds is not None:
            pace = "" if self.timed else " for a method as fast as ERM, if none is stored"
            runs += (
                f": about {duration(self.seconds)} of training with {self.at_once} at once{pace}"
            )
        return "\n".join([*lines, f"{runs}."])


def outlook(
    runner: Runner,
    defaults: Mapping[str, Experiment],
    trials: Mapping[str, Sequence[Experiment]],
    erm: Mapping[str, Entry],
    *,
    rehearse: bool,
) -> Outlook:
    """By task. A rehearsal times the method on a sample, where that needs no download."""
    downloads: list[str] = []
    features, runs, to_do, timed = 0, 0, 0, rehearse
    times: list[float | None] = []
    for task, experiment in defaults.items():
        own, images = _needs(experiment)
        downloads, features = downloads + own, features + images
        count = left = len(trials.get(task, ())) + len(experiment.data_seeds) * len(
            experiment.train_seeds
        )
        each = statistics.fmean(r.seconds for r in erm[task].runs.values()) if task in erm else None
        if rehearse and not own and not images:
            left, each = _rehearsal(runner, experiment, trials.get(task, ()))
        else:
            timed = False
        runs, to_do = runs + count, to_do + left
        times.append(None if each is None else each * left)
    at_once = runner.executor.at_once(next(iter(defaults.values())).device)
    return Outlook(
        downloads=list(dict.fromkeys(downloads)),
        features=features,
        runs=runs,
        runs_to_do=to_do if rehearse else None,
        at_once=at_once,
        seconds=None if None in times else sum(filter(None, times)) / at_once,
        timed=timed,
    )


def _needs(experiment: Experiment) -> tuple[list[str], int]:
    """What is to be downloaded, and the number of images whose features are to be computed."""
    sources, backbone = experiment.spec.sources.values(), experiment.recipe.backbone
    downloads = to_download(sources, experiment.sources)
    if backbone is None:
        return downloads, 0
    images = sum(sum(source.counts or ()) for source in sources)
    cached = has_weights(backbone) and may_be_cached(experiment.recipe, experiment.device, images)
    weights = [] if has_weights(backbone) else [f"the weights of {backbone}"]
    return downloads + weights, 0 if cached else images


def _rehearsal(
    runner: Runner, defaults: Experiment, trials: Sequence[Experiment]
) -> tuple[int, float | None]:
    """The runs that are left, and the time of one. The seeds count as left until a search has
    chosen their settings."""
    jobs = runner.jobs(trials or [defaults])
    left = len(missing_from(jobs))
    if trials:
        left += len(defaults.data_seeds) * len(defaults.train_seeds)
    if times := [record.seconds for job in jobs if (record := job.trained())]:
        return left, statistics.fmean(times)
    return left, forecast.rehearse(jobs[0]) if forecast.can_run_here(jobs[0]) else None
