"""Commands for submissions and leaderboards."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.support.console import counted, note
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_LEADERBOARDS, DEFAULT_STORE
from shortbench.support.errors import ShortbenchError, UsageError, first_few

SameAsDir = Annotated[Path | None, Option("--leaderboards", metavar="DIR", help="The same as DIR.")]


def submit(
    method: o.MethodOption,
    dataset: o.DatasetOption = DEFAULT_DATASET,
    settings: o.Settings = None,
    select: o.Select = None,
    tuned_on: Annotated[
        str | None,
        Option(
            "--tuned-on",
            metavar="DATA",
            help="What you chose hyperparameters on by hand, defaults included: "
            "nothing, validation, ood_validation or test.",
        ),
    ] = None,
    authors: Annotated[str, Option("--authors", help="Shown beside the entry.")] = "",
    url: Annotated[str | None, Option("--url", help="Of a paper or a repository.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say the track, the eligibility and the missing seeds.")
    ] = False,
    data_seeds: o.FullDataSeeds = None,
    train_seeds: o.FullTrainSeeds = None,
    executor: o.ExecutorName = "local",
    slurm: o.SlurmOptions = None,
    device: o.Device = "auto",
    jobs: o.Jobs = None,
    sources: o.Sources = None,
    leaderboards: o.Leaderboards = DEFAULT_LEADERBOARDS,
    out: o.Store = DEFAULT_STORE,
) -> None:
    """Run or collect the seeds that a dataset asks for, and write a submission."""
    from shortbench.leaderboards.submitting import Draft
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner
    from shortbench.runs.searches import declaration, last_choice
    from shortbench.schemas.settings import parse_settings, validated
    from shortbench.schemas.submission import Credit

    credit = validated(Credit, {"authors": authors, "url": url}, "submission")
    chosen = parse_settings(settings or [])
    runner = Runner(out, o.executor_for(executor, slurm, jobs, out))
    plan, seeds = Planner(runner.executor.device(device), sources).plan, (data_seeds, train_seeds)
    with redirect_stdout(sys.stderr):
        choice = last_choice(out, method, dataset, chosen)
        experiment = plan(method, dataset, chosen, seeds, select, defaults=choice)
    tuning = declaration(experiment, choice, out, tuned_on)
    draft = Draft(experiment, runner, tuning, credit, leaderboards)
    print(draft.describe(), flush=True)
    if not dry_run:
        with redirect_stdout(sys.stderr):
            folder = draft.submit()
        print(f"Wrote {folder}")
        place = "" if leaderboards == DEFAULT_LEADERBOARDS else f" {shlex.quote(str(leaderboards))}"
        note(f"Next: shortbench verify{place} && shortbench leaderboard{place}")


def verify(
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="The leaderboards, or one submission.")
    ] = DEFAULT_LEADERBOARDS,
    leaderboards: SameAsDir = None,
) -> None:
    """Check submissions, and work out their scores again from their predictions."""
    from shortbench.leaderboards.entries import submission_folders
    from shortbench.leaderboards.verifying import Verifier

    folder = _one_folder(folder, leaderboards)
    root, folders = folder, submission_folders(folder)
    if [parent.name for parent in folder.resolve().parents][1:2] == ["submissions"]:
        root, folders = folder.resolve().parents[2], [folder.resolve()]
    if not folders:
        raise UsageError(f"There are no submissions in {folder / 'submissions'}.")
    verifier, failed = Verifier(root), 0
    for submission in folders:
        if faults := verifier.faults(submission):
            print("\n  ".join([f"FAILED {submission}", *first_few(faults)]), flush=True)
            failed += 1
    if failed:
        raise ShortbenchError(f"{failed} of {len(folders)} submissions failed.")
    print(f"Verified {counted(len(folders), 'submission')}.")


def leaderboard(
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="The leaderboards.")
    ] = DEFAULT_LEADERBOARDS,
    check: Annotated[
        bool, Option("--check", help="Write nothing; fail if a page is stale.")
    ] = False,
    leaderboards: SameAsDir = None,
) -> None:
    """Write the leaderboard's pages from its submissions."""
    from shortbench.leaderboards.publishing import pending_updates

    folder = _one_folder(folder, leaderboards)
    updates = pending_updates(folder)
    if check and updates:
        stale = ", ".join(str(update.path) for update in updates)
        raise ShortbenchError(
            f"Stale: {stale}. Run `shortbench leaderboard {shlex.quote(str(folder))}`."
        )
    for update in updates:
        update.apply()
        print(f"{'Removed' if update.content is None else 'Wrote'} {update.path}")
    print(f"{folder} is up to date.")


def _one_folder(argument: Path, option: Path | None) -> Path:
    if option is not None and argument not in (DEFAULT_LEADERBOARDS, option):
        raise UsageError(f"Both {argument} and --leaderboards {option} are named. Give one.")
    folder = option or argument
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}. `shortbench submit` makes one.")
    return folder
