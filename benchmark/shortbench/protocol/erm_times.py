"""ERM's time on a submitter's machine, so that the board can give a cost from any machine."""

import statistics
from collections.abc import Sequence

from shortbench.runs.job import Job


def erm_seconds(erm: Sequence[Job], chosen: Sequence[Job]) -> float | None:
    """Returns the median time of ERM's runs on the task of `chosen`, or None unless all had one
    kind of machine. A store may hold runs from several."""
    on_the_task = [job for job in erm if job.setup.dataset == chosen[0].setup.dataset]
    theirs = [record for job in on_the_task if (record := job.training.load())]
    if not theirs:
        return None
    ours = [record for job in chosen if (record := job.training.load())]
    machines = {str(record.environment) for record in [*theirs, *ours]}
    if len(machines) > 1:
        return None
    return statistics.median(record.seconds for record in theirs)
