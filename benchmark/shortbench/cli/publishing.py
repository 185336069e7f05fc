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
    tuned_on: o.TunedOn = None,
    authors: o.Authors = "",
    url: o.Url = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say the tier, the eligibility and the missing seeds.")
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
    from shortbench.results.searches import declaration, last_search
    from shortbench.results.submission import Credit
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner
    from shortbench.submissions.assembling import Claims
    from shortbench.submissions.submitting import Draft, check_submittable, prepare, search_behind
    from shortbench.support.settings import parse_settings, validated

    credit = validated(Credit, {"authors": authors, "url": url}, "submission")
    chosen = parse_settings(settings or [])
    runner = Runner(out, o.executor_for(executor, slurm, jobs, out))
    plan, seeds = Planner(runner.executor.device(device), sources).plan, (data_seeds, train_seeds)
    with redirect_stdout(sys.stderr):
        search = last_search(out, method, dataset, chosen)
        choice, select = (search.choice, select or search.select) if search else ({}, select)
        experiment = plan(method, dataset, chosen, seeds, select, defaults=choice)
    check_submittable(experiment)
    tuning = declaration(out, experiment, search, tuned_on)
    claims = Claims(credit, tuning, search_behind(experiment, search))
    draft = Draft(runner.jobs([experiment]), claims, leaderboards)
    print(draft.describe(), flush=True)
    if not dry_run:
        prepare(leaderboards)
        with redirect_stdout(sys.stderr):
            runner.finish(draft.jobs)
        print(f"Wrote {draft.write({})}")
        suggest_publishing(leaderboards)


def suggest_publishing(leaderboards: Path) -> None:
    place = "" if leaderboards == DEFAULT_LEADERBOARDS else f" {shlex.quote(str(leaderboards))}"
    note(f"Next: shortbench verify{place} && shortbench leaderboard{place}")


def verify(
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="The leaderboards, or one submission.")
    ] = DEFAULT_LEADERBOARDS,
    leaderboards: SameAsDir = None,
) -> None:
    """Check submissions, and work out their scores again from their predictions."""
    from shortbench.submissions.entries import submission_folders
    from shortbench.submissions.publishing import suite_boards
    from shortbench.submissions.verifying import Verifier

    folder = _one_folder(folder, leaderboards)
    root, folders = folder, submission_folders(folder)
    if [parent.name for parent in folder.resolve().parents][1:2] == ["submissions"]:
        root, folders = folder.resolve().parents[2], [folder.resolve()]
    if not folders:
        raise UsageError(f"There are no submissions in {folder / 'submissions'}.")
    verifier, failed, sound = Verifier(root), 0, []
    for submission in folders:
        if faults := verifier.faults(submission):
            print("\n  ".join([f"FAILED {submission}", *first_few(faults)]), flush=True)
            failed += 1
        else:
            sound.append(verifier.load(submission))
    for board in suite_boards(sound, root) if root == folder else ():
        for row in board.rows:
            standing = (
                f", not ranked ({'; '.join(row.reasons_unranked)})" if row.reasons_unranked else ""
            )
            print(f"{board.suite.id}, {row.tier}: {row.name} has {row.score}{standing}.")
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
    from shortbench.submissions.publishing import pending_updates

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
