"""Huang, Li, Pleiss, Liu, Hopcroft and Weinberger (2017), Snapshot Ensembles: Train 1, Get M for
Free."""

import bisect
import copy
import math
from typing import Annotated

from pydantic import PositiveInt

import shortbench as sb


@sb.register_method("snapshot_ensemble")
class SnapshotEnsemble(sb.Method):
    """One model's states at the ends of its cycles of cosine annealing, averaged."""

    members: Annotated[PositiveInt, sb.Uniform(2, 5)] = 4
    """The number of cycles, which share out the recipe's epochs."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        epochs = task.recipe.epochs
        if self.members > epochs:
            raise sb.ShortbenchError(
                f"snapshot_ensemble needs an epoch for each of its {self.members} members, and "
                f"the recipe has {epochs}."
            )
        bounds = [cycle * epochs // self.members for cycle in range(self.members + 1)]

        def schedule(done: float) -> float:
            now = round(done * epochs, 9)
            start, end = bounds[bisect.bisect_right(bounds, now) - 1 :][:2]
            # Without the recipe's warm-up, its higher rates kill the model in the first steps.
            warm_up = 1 if task.recipe.schedule == "constant" else min(0.01 + 10 * done, 1)
            return warm_up * (1 + math.cos(math.pi * (now - start) / (end - start))) / 2

        def snapshot(epoch: int) -> None:
            if epoch in bounds:
                snapshots.append(copy.deepcopy(model))

        model = task.new_model()
        snapshots: list[sb.Model] = []
        sb.train(model, task, schedule=schedule, callbacks=[snapshot])
        # The latest first, so that the first M members are the paper's last M snapshots.
        return sb.Predictor(snapshots[::-1] or [model])
