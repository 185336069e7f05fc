"""The dry run: a command's downloads, its remaining runs and their expected time."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from shortbench.data.sources.loading import to_download
from shortbench.protocol.needs import FeaturesToCompute, downloads_of, downloads_text
from shortbench.protocol.rehearsal import can_rehearse, rehearse
from shortbench.reports.tables import Table, as_text
from shortbench.results.scores import where
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment
from shortbench.runs.runner import Runner, distinct, missing_from
from shortbench.submissions.loading import committed_scores
from shortbench.support.console import duration, progress
from shortbench.support.records import Record

_MOST_REHEARSALS = 30


class Kind(NamedTuple):
    """Experiments on one dataset whose runs take about as long as each other."""

    name: str
    experiments: Sequence[Experiment]


class Needs(Record):
    downloads: list[str]
    features: int
    """Examples whose frozen features are still to be computed."""
    seconds_for_features: float

    def __str__(self) -> str:
        text = downloads_text(self.downloads)
        if self.features:
            time = duration(self.seconds_for_features)
            text += (
                f"\nFeatures to compute and cache: {self.features:,} examples, {time} on one core."
            )
        return text


class Forecast(Record):
    dataset: str
    method: str
    runs: int
    to_do: int
    seconds: float | None
    """Of one run."""
    timed: bool
    """Whether the method itself was timed. If not, `seconds` are those of the committed ERM."""
    fault: str = ""
    """The error of its rehearsal, if that failed."""


class DryRun(Needs):
    runs: int
    runs_to_do: int
    at_once: int
    kinds: list[Forecast]

    def __str__(self) -> str:
        def each(kind: Forecast) -> str:
            if kind.seconds is None:
                return "?"
            time = f"{kind.seconds:.1f} s" if kind.seconds < 10 else duration(kind.seconds)
            return time + ("" if kind.timed else ", if as fast as ERM")

        header = ["Dataset", "Method", "Runs", "To do", "Time per run"]
        table = Table(
            header, [[k.dataset, k.method, k.runs, k.to_do, each(k)] for k in self.kinds], left=2
        )
        times = [kind.seconds or 0 for kind in self.kinds for _ in range(kind.to_do)]
        wall = duration(max([sum(times) / self.at_once, *times]))
        done = self.runs - self.runs_to_do
        untimed = sum(kind.to_do for kind in self.kinds if kind.seconds is None)
        expected = f"about {wall}"
        if self.at_once > 1:
            expected += f" with {self.at_once} runs at once ({duration(sum(times))} one at a time)"
        if untimed and untimed == self.runs_to_do:
            expected = "unknown, since the runs could not be timed here"
        elif untimed:
            expected += f", without {untimed:,} runs that could not be timed here"
        return (
            f"{super().__str__()}\n\n{as_text(table)}\n\n"
            f"{self.runs:,} runs: {done:,} done, {self.runs_to_do:,} to do.\n"
            f"Expected: {expected}."
        )


def dry_run(runner: Runner, kinds: Sequence[Kind], *, may_fetch: bool) -> DryRun:
    """A kind's time is that of its finished runs, or else comes from a rehearsal on a sample.
    Where that needs a download or features, and `may_fetch` is false, it is the committed ERM's."""
    forecasts, features = [], FeaturesToCompute()
    with progress("Timing a sample of each kind of run", len(kinds)) as advance:
        for number, kind in enumerate(kinds):
            first = kind.experiments[0]
            if not may_fetch and to_download(first.spec.sources.values(), first.sources):
                forecasts.append(_as_fast_as_erm(kind))
                features.add_sources(first)
            else:
                jobs = distinct(runner.jobs(kind.experiments))
                is_ready = not features.add(missing_from(jobs)) and not downloads_of([first])
                if is_ready or may_fetch or any(job.trained() for job in jobs):
                    forecasts.append(_timed(kind, jobs, may_rehearse=number < _MOST_REHEARSALS))
                else:
                    forecasts.append(_as_fast_as_erm(kind))
            advance(1)
    firsts = [kind.experiments[0] for kind in kinds]
    return DryRun(
        downloads=downloads_of(firsts),
        features=features.count,
        seconds_for_features=features.seconds,
        runs=sum(forecast.runs for forecast in forecasts),
        runs_to_do=sum(forecast.to_do for forecast in forecasts),
        at_once=runner.executor.at_once(firsts[0].device),
        kinds=forecasts,
    )


def _timed(kind: Kind, jobs: Sequence[Job], *, may_rehearse: bool) -> Forecast:
    times = [record.seconds for job in jobs if (record := job.trained())]
    seconds, fault = statistics.fmean(times) if times else None, ""
    if seconds is None and may_rehearse and can_rehearse(jobs[0]):
        try:
            seconds = rehearse(jobs[0])
        except Exception as error:
            fault = f"{type(error).__name__}: {error}"
    return Forecast(
        dataset=jobs[0].setup.dataset.id,
        method=kind.name,
        runs=len(jobs),
        to_do=len(missing_from(jobs)),
        seconds=seconds,
        timed=True,
        fault=fault,
    )


def _as_fast_as_erm(kind: Kind) -> Forecast:
    spec, finetunes = kind.experiments[0].spec, kind.experiments[0].recipe.finetune
    runs = sum(len(e.data_seeds) * len(e.train_seeds) for e in kind.experiments)
    erms = where(committed_scores([spec]), lambda e: e.is_erm and e.recipe.finetune == finetunes)
    times = [run.seconds for run in erms.run]
    seconds = statistics.fmean(times) if times else None
    return Forecast(
        dataset=spec.id, method=kind.name, runs=runs, to_do=runs, seconds=seconds, timed=False
    )
