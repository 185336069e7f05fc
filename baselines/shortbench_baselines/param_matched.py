"""The control for capacity of Hidayat (2026), section 5.5."""

import bisect
from collections.abc import Sequence

from pydantic import PositiveInt

import shortbench as sb
from shortbench_baselines._loss import Loss

WIDTHS: dict[str, Sequence[float]] = {
    "lenet": [n / 100 for n in range(1, 10_000)],
    "linear": range(1, 100_000),  # with a width, it is an MLP
    "mlp": range(1, 100_000),
    "wrn": range(1, 100),
}
DEPTHS: dict[str, Sequence[float]] = {"wrn": range(10, 1_000, 6)}


@sb.register_method("param_matched")
class ParamMatched(sb.Method):
    """One wider or deeper model, with as many parameters as an ensemble of the recipe's."""

    members: PositiveInt = 8
    """Of the ensemble to match."""
    loss: Loss = None
    """In place of the recipe's, with the learning rate that goes with it."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        family = task.recipe.backbone if task.recipe.finetune else task.recipe.model
        if family not in WIDTHS:
            raise sb.ShortbenchError(
                f"param_matched can resize {', '.join(WIDTHS)}, but {family} has a fixed size."
            )
        if self.loss:
            task = task.with_recipe(loss=self.loss)
        target = self.members * task.parameter_count()
        ways = {"width": WIDTHS[family], "depth": DEPTHS.get(family, ())}
        options = [t for key, sizes in ways.items() for t in around(target, task, key, sizes)]
        task = min(options, key=lambda option: abs(option.parameter_count() - target))
        task.log(ensemble_parameters=target, mismatch=task.parameter_count() / target - 1)

        model = task.new_model()
        sb.train(model, task)
        return sb.Predictor([model])


def around(target: int, task: sb.Task, key: str, sizes: Sequence[float]) -> list[sb.Task]:
    """The task at the two sizes between which it reaches `target` parameters."""

    def sized(size: float) -> sb.Task:
        return task.with_recipe(**{key: size})

    above = bisect.bisect(sizes, target, key=lambda size: sized(size).parameter_count())
    return [sized(size) for size in sizes[max(above - 1, 0) : above + 1]]
