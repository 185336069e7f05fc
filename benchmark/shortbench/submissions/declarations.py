"""Finding what has been declared of a method before, in a store and in the leaderboards."""

from collections.abc import Iterator
from pathlib import Path

from shortbench.results.entry import Entry
from shortbench.results.tuning import with_declarations
from shortbench.submissions.benchmarks import benchmark_scores
from shortbench.submissions.record import folder_name, read_submission, submission_folders
from shortbench.support.console import warn
from shortbench.support.errors import UsageError
from shortbench.support.formats import NewerFormatError


def as_declared(entry: Entry, store: Path, root: Path, *, submitting: bool = False) -> Entry:
    """Returns the entry with all that was declared of it before.

    A submission answers for what its own authors declared. Any other result answers for every
    entry of its method's file, and for a package's entry with its very configuration.
    """

    def counts(other: Entry) -> bool:
        if submitting:
            return other.credit.authors.split() == entry.credit.authors.split()
        return other.package is None or other.key == entry.key

    benchmarked = benchmark_scores(store, [entry.spec], entry.method.name).entry.unique()
    of_the_store = [other for other in benchmarked if other.tuning.by_hand]
    return with_declarations(entry, [*of_the_store, *filter(counts, entries_beside(entry, root))])


def entries_beside(entry: Entry, root: Path) -> Iterator[Entry]:
    """Yields what `root` has of the same method on the same dataset, as far as it can be read."""
    name = folder_name(entry)
    for folder in submission_folders(root, entry.spec.id):
        try:
            if folder.name.rpartition("-")[0] == name.rpartition("-")[0]:
                yield read_submission(folder).entry(folder)
        except UsageError as error:
            submitted_here = folder.name == name
            if submitted_here and isinstance(error, NewerFormatError):
                raise
            if submitted_here:
                warn(f"What the entry that is replaced declared is not known. {error}")
