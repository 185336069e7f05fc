"""A store's finished benchmarks: `<store>/suites/`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from shortbench.results.submission import Submission, SuiteRecord
from shortbench.runs.records import Request
from shortbench.runs.stored import changed_since
from shortbench.submissions.entries import Entry, folder_name
from shortbench.support.console import warn
from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to
from shortbench.support.formats import read_record, to_json, upgraded


def earlier_entries(store: Path, variant: str) -> list[Entry]:
    """Of that method, in any suite and tier."""
    return [e for entries, _ in stored_benchmarks(store) for e in entries if e.name == variant]


def save_benchmark(store: Path, submissions: Sequence[Submission], request: Request) -> None:
    """It replaces the last one of that method, suite and tier, but for other tasks that the same
    code has run."""
    first, tasks = submissions[0], {submission.dataset.id for submission in submissions}
    assert first.in_suite is not None
    name = folder_name(first.method.name, (), first.in_suite, "")
    kept = [
        own
        for own in (entry.submission for entry in earlier_entries(store, first.in_suite.entry))
        if (own.in_suite, own.suite_code) == (first.in_suite, first.suite_code)
        and own.method.code is not None
        and own.method.code == first.method.code
        and own.dataset.id not in tasks
    ]
    submissions = [*submissions, *kept]
    parts = [submission.model_dump(mode="json") for submission in submissions]
    record = SuiteRecord(request=request.model_dump(mode="json"), submissions=parts)
    with writing_to(store, "--out"):
        write_atomically(store / "suites" / f"{name}.json", to_json(record))


def stored_benchmarks(store: Path) -> Iterator[tuple[list[Entry], str]]:
    """The entries of each, and what has changed since it ran."""
    for path in sorted(store.glob("suites/*.json")):
        try:
            record = read_record(SuiteRecord, path)
            parts = [Submission(**upgraded(Submission, own, path)) for own in record.submissions]
            request = Request(**upgraded(Request, record.request, path, sealed=False))
            entries = [Entry.from_submission(submission, path) for submission in parts]
        except UsageError as error:
            warn(str(error))
            continue
        yield entries, changed_since(parts[0].suite_code, parts[0].recipe, request)
