"""`sb.benchmark`: the search and the seeds of every task, and the place that they earn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from shortbench.data.dataset import splits_of
from shortbench.data.feature_cache import as_inputs
from shortbench.data.spec import DatasetSpec
from shortbench.data.suites import Suite, find_suite, tasks_of
from shortbench.methods.method import Method
from shortbench.methods.track import Tier
from shortbench.protocol.outlook import Outlook, outlook
from shortbench.protocol.records import earlier_entries, save_benchmark
from shortbench.protocol.search import SearchPlan, check_failures, plan_search
from shortbench.results.search import Search
from shortbench.results.searches import declaration, log_search
from shortbench.results.submission import Credit, InSuite, Tuning, most_telling, tier_of
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment, Planner, checked_count
from shortbench.runs.runner import Failures, Runner, by_experiment
from shortbench.runs.workers import Local
from shortbench.submissions.assembling import Claims, submission_of
from shortbench.submissions.entries import ERM, Entry
from shortbench.submissions.submitting import Draft, check_submittable, prepare
from shortbench.submissions.suite_result import SuiteResult, suite_result
from shortbench.submissions.suite_rows import SuiteRow, suite_rows
from shortbench.submissions.verifying import known_entries
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_LEADERBOARDS, DEFAULT_STORE, DEFAULT_SUITE
from shortbench.support.errors import InapplicableError, UsageError, unknown


def benchmark(
    method: str | Method,
    suite: str = DEFAULT_SUITE,
    *,
    tier: str | None = None,
    datasets: Sequence[str] = (),
    device: str = "auto",
    jobs: int | None = None,
    sources: str | Path | None = None,
    out: str | Path = DEFAULT_STORE,
) -> SuiteResult:
    """Searches, runs the seeds of every task, and sets the method beside the suite's baselines.

    Args:
        method: An instance, a registered name or the path of a Python file. Hyperparameters that
            it is given are held, and the search covers the other ranges.
        suite: `name` or `name@version`.
        tier: "blind" runs the defaults with no search. Left out: "validated", or "informed" for a
            method that has `uses`.
        datasets: Only these tasks, which leaves the result unranked.
        device: auto, cpu, mps, cuda or cuda:N.
        jobs: Run in this many worker processes, of one thread each.
        sources: A folder of local copies to use in place of the Hub.
        out: The store's folder.
    """
    runner = Runner(Path(out).expanduser(), Local(checked_count("jobs", jobs)))
    planner = Planner(runner.executor.device(device), sources)
    names = [datasets] if isinstance(datasets, str) else datasets
    return Benchmark(planner, runner, find_suite(suite), method, tier, names).run()


@dataclass(frozen=True)
class Benchmark:
    planner: Planner
    runner: Runner
    suite: Suite
    method: str | Method
    wanted_tier: str | None
    only: Sequence[str]
    tuned_on: str | None = None
    root: Path = DEFAULT_LEADERBOARDS
    credit: Credit | None = None
    """With it, the entries are submitted to `root`."""

    def run(self) -> SuiteResult:
        note(str(self.outlook(rehearse=False)))
        if self.credit:
            prepare(self.root)
        entries = self._entries()
        (row,) = suite_rows(self.suite, entries, self._board)
        if row.erm is None or not {task.id for task in self.tasks} <= row.erm.own.keys():
            note("No committed ERM has these tasks' data, so ERM runs too.")
            tier = "blind" if self.tier == "blind" else "validated"
            erm = replace(self, method=ERM, wanted_tier=tier, tuned_on=None, credit=None)
            (row,) = suite_rows(self.suite, entries, suite_rows(self.suite, erm._entries()))
        asked = {task.id for task in self.tasks}
        row = replace(row, stand_ins={k: v for k, v in row.stand_ins.items() if k in asked})
        return suite_result(row, self._board)

    def _check(self) -> None:
        """Finds a user's mistakes before any data is built."""
        for experiment in self.defaults.values():
            if self.credit:
                check_submittable(experiment)
            self._check_tier(experiment, self._tuning(experiment, None))

    def outlook(self, *, rehearse: bool) -> Outlook:
        self._check()
        trials = {task: plan.trials for task, plan in self.searches.items()}
        erm = {e.spec.id: e for row in self._board if row.first.is_erm for e in row.own.values()}
        return outlook(self.runner, self.defaults, trials, erm, rehearse=rehearse)

    @cached_property
    def tasks(self) -> list[DatasetSpec]:
        specs = tasks_of(self.suite)
        for name in self.only:
            if not any(name in (spec.name, spec.id) for spec in specs):
                raise unknown(f"task of {self.suite.id}", name, self.suite.tasks)
        return [s for s in specs if not self.only or {s.name, s.id} & set(self.only)]

    @cached_property
    def defaults(self) -> dict[str, Experiment]:
        """For each task that was asked for, and on which the method can run."""
        return {
            task.id: self._everywhere[task.id] for task in self.tasks if task.id in self._everywhere
        }

    @cached_property
    def _everywhere(self) -> dict[str, Experiment]:
        planned, refusals = {}, {}
        for task in tasks_of(self.suite):
            try:
                planned[task.id] = self.planner.plan(self.method, task.id, {}, (None, None))
            except InapplicableError as error:
                refusals[task.id] = error
        if not any(task.id in planned for task in self.tasks):
            raise refusals[self.tasks[0].id]
        return planned

    @cached_property
    def tier(self) -> Tier:
        informed = any(experiment.uses for experiment in self.defaults.values())
        if self.wanted_tier == "blind":
            return "blind"
        if self.wanted_tier not in (None, "validated", "informed" if informed else None):
            raise unknown("tier for this method", str(self.wanted_tier), ["blind", "validated"])
        return "informed" if informed else "validated"

    @cached_property
    def searches(self) -> dict[str, SearchPlan]:
        tasks = () if self.tier == "blind" else self.defaults
        return {task: plan_search(self.planner, self.method, task, {}) for task in tasks}

    @cached_property
    def _board(self) -> list[SuiteRow]:
        known = (entry for spec in tasks_of(self.suite) for entry in known_entries(spec, self.root))
        return suite_rows(self.suite, known)

    def _entries(self) -> list[Entry]:
        searches = self._search()
        experiments = dict(self.defaults)
        for task, search in searches.items():
            seeds = (None, None)
            experiments[task] = self.planner.plan(
                self.method, task, search.choice, seeds, search.select
            )
        jobs = self.runner.jobs(list(experiments.values()))
        drafts = []
        for experiment, own in by_experiment(jobs).items():
            search_behind = searches.get(experiment.spec.id)
            drafts.append(Draft(own, self._claims(experiment, search_behind), self.root))
            self._check_tier(experiment, drafts[-1].claims.tuning)
        note("Running the seeds.")
        failures = self._complete(jobs)
        submissions = [submission_of(draft.jobs, failures, draft.claims) for draft in drafts]
        save_benchmark(self.runner.store, submissions, jobs[0].request)
        for draft in drafts if self.credit else ():
            note(f"Wrote {draft.write(failures)}")
        return [Entry.from_submission(own, self.runner.store) for own in submissions]

    def _search(self) -> Mapping[str, Search]:
        if not self.searches:
            return {}
        jobs = self.runner.jobs([trial for plan in self.searches.values() for trial in plan.trials])
        note("Searching.")
        failures = self._complete(jobs)
        searches = {task: plan.conclude(jobs, failures) for task, plan in self.searches.items()}
        for search in searches.values():
            log_search(search, self.runner.store, jobs[0].setup.method.name)
        return searches

    def _complete(self, jobs: Sequence[Job]) -> Failures:
        frozen = {
            job.setup.dataset.id: job
            for job in jobs
            if job.setup.recipe.frozen and not job.trained()
        }
        if isinstance(self.runner.executor, Local):  # with every core, where a worker has one
            for job in frozen.values():
                as_inputs(splits_of(job.dataset()), job.setup.recipe, job.experiment.device)
        failures = self.runner.complete(jobs)
        check_failures(jobs, failures)
        return failures

    def _tuning(self, experiment: Experiment, search: Search | None) -> Tuning:
        """Only a submission has to declare what was set by hand. The store remembers it."""
        declared = self.tuned_on or (None if self.credit else "nothing")
        own = declaration(self.runner.store, experiment, search, declared)
        earlier = (e.submission.tuning for e in self._earlier if e.spec.id == experiment.spec.id)
        return most_telling([own, *(tuning for tuning in earlier if tuning.by_hand)])

    @cached_property
    def _earlier(self) -> list[Entry]:
        return earlier_entries(self.runner.store, self._variant)

    @cached_property
    def _variant(self) -> str:
        """One name for all tasks, though a value may spell out the default on only some."""
        infos = [experiment.method_info for experiment in self._everywhere.values()]
        return max((info.label() for info in infos), key=len)

    def _claims(self, experiment: Experiment, search: Search | None) -> Claims:
        defaults = self.defaults[experiment.spec.id]
        in_suite = InSuite(
            suite=self.suite.id,
            entry=self._variant,
            tier=self.tier,
            needs_pixels=bool(defaults.method.needs_pixels),
        )
        credit = self.credit or Credit(authors="", url=None)
        return Claims(credit, self._tuning(experiment, search), search, in_suite)

    def _check_tier(self, experiment: Experiment, tuning: Tuning) -> None:
        info = experiment.method_info
        if self.tier == "blind" and tier_of(info, experiment.uses, None, tuning) != "blind":
            cause = f"was tuned for {experiment.spec.id} on {tuning}"
            if experiment.uses:
                cause = f"uses {' and '.join(experiment.uses)}"
            raise UsageError(f"{info.name} {cause}, so it cannot be blind. Leave out --tier.")
