"""Who is ranked beside whom, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass

from shortbench.leaderboards.entries import Entry
from shortbench.schemas.spec import DatasetSpec
from shortbench.schemas.track import Track
from shortbench.scoring.intervals import Estimate

BASELINE = "erm"


@dataclass(frozen=True)
class Ranking:
    """Entries on the same track and the same data, best first."""

    track: Track
    data_label: str
    """Empty for the usual data."""
    entries: list[Entry]
    tied: list[Entry]
    """The first, and those that cannot be separated from it."""


class Standings:
    """Of one version of a dataset."""

    def __init__(self, spec: DatasetSpec, entries: Sequence[Entry]) -> None:
        self.spec = spec
        ordered = sorted(entries, key=lambda e: (e.best_first(), e.name, e.folder))
        self.unranked = sorted(
            (e for e in entries if e.reasons_unranked), key=lambda e: (e.name, e.folder)
        )
        groups: dict[tuple[bool, str, Track], list[Entry]] = {}
        for entry in (entry for entry in ordered if not entry.reasons_unranked):
            data = "".join(entry.fingerprints[seed] for seed in sorted(entry.fingerprints))
            groups.setdefault((not entry.dataset.canonical, data, entry.track), []).append(entry)
        # Where a spec pins no fingerprints, even canonical data can differ between machines.
        ambiguous = len({data for strayed, data, _ in groups if not strayed}) > 1
        self.rankings = [
            Ranking(
                track,
                f"{'non-canonical ' * strayed}data {data[:8]}" if strayed or ambiguous else "",
                members,
                [e for e in members if not members[0].minus(e).clear_of_zero()],
            )
            for (strayed, data, track), members in sorted(groups.items())
        ]
        self._baselines = sorted(
            filter(_is_baseline, entries),
            key=lambda e: (len(e.reasons_unranked), e.track, e.folder),
        )

    def against_erm(self, entry: Entry) -> Estimate | None:
        """None for ERM itself, and where ERM has not been run on all the entry's data and seeds."""
        for baseline in self._baselines:
            if _runs_of(entry) <= _runs_of(baseline):
                return None if entry is baseline else entry.minus(baseline)
        return None


def _is_baseline(entry: Entry) -> bool:
    """The suite's own ERM, with the protocol's recipe. It may stand apart for its data or seeds."""
    return (
        entry.name == BASELINE
        and (entry.submission.method.package or "").startswith("shortbench==")
        and entry.tuned_on != "test"
        and not any(key.startswith("recipe.") for key in entry.off_protocol)
    )


def _runs_of(entry: Entry) -> set[tuple[str, int]]:
    return {(run.fingerprint, run.train_seed) for run in entry.submission.runs}


def standings(entries: Sequence[Entry]) -> list[Standings]:
    specs = {(entry.spec.name, entry.spec.version): entry.spec for entry in entries}
    return [
        Standings(spec, [entry for entry in entries if entry.spec is spec])
        for _, spec in sorted(specs.items())
    ]
