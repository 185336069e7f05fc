"""Teney, Abbasnejad, Lucey and van den Hengel (2022), Evading the Simplicity Bias."""

from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

import shortbench as sb
from shortbench_baselines._centring import Subtract

GRADIENTS_AT_ONCE = 8192
"""More would not fit in a CPU's cache."""


def usual_inputs(_: "GradientDiversity", recipe: sb.Recipe) -> str:
    """The paper's heads are never convolutional: they share such a network's features."""
    return "pixels" if recipe.model in ("linear", "mlp") and not recipe.backbone else "features"


def usual_gradient(method: "GradientDiversity", recipe: sb.Recipe) -> str:
    on_pixels = (method.inputs or usual_inputs(method, recipe)) == "pixels"
    return "plain" if on_pixels else "times_input"


@sb.register_method("gradient_diversity")
class GradientDiversity(sb.Method):
    """Heads trained in parallel, with a penalty on the overlap of their input gradients."""

    tuned_on = {"collages": "ood_validation", "collages_2block": "ood_validation"}

    members: int = Field(default=32, ge=2)
    """The number of heads."""
    weight: Annotated[NonNegativeFloat, sb.LogUniform(0.01, 10)] = 1.2
    """Of the mean overlap between two heads, against the mean loss."""
    inputs: Annotated[Literal["pixels", "features"] | None, sb.DefaultsTo(usual_inputs)] = None
    """pixels or features: a backbone's, or else the trained model's. Left out: by the recipe."""
    gradient: Annotated[Literal["plain", "times_input"] | None, sb.DefaultsTo(usual_gradient)] = (
        None
    )
    """plain or times_input. Left out: plain on pixels, and times_input on features."""
    rectify: Literal["absolute", "positive", "signed"] = "absolute"
    """absolute, positive or signed. The signed overlap has no lower bound, and can diverge."""
    blur: NonNegativeFloat = 0.7
    """How many pixels apart two gradients on an image still overlap. 0 is the paper's penalty."""
    centre: bool = True
    """Subtract the mean training input."""
    penalty_examples: PositiveInt = 32
    """The penalty is estimated on this many examples of each batch."""
    learning_rate: Annotated[PositiveFloat, sb.LogUniform(0.001, 0.02)] = 0.005
    """Adam's, for the first half of training. Then it falls to 0."""

    @property
    def needs_pixels(self) -> bool:  # type: ignore[override]
        return self.inputs == "pixels"

    def fit(self, task: sb.Task) -> sb.Predictor:
        backbone: nn.Module = nn.Identity()
        if not task.recipe.frozen and (self.inputs or usual_inputs(self, task.recipe)) != "pixels":
            model = task.new_model()
            sb.train(model, task)
            backbone = model.features.requires_grad_(False)
            task = task.on_features(backbone)
        mean = sum(batch.x.sum(0) for batch in task.batches()) / len(task.train)
        centre = Subtract(torch.as_tensor(mean) * self.centre)

        def objective(heads: sb.Members, batch: sb.Batch) -> Tensor:
            overlap = self.overlap(heads, batch.x[: self.penalty_examples], centre)
            loss = task.loss(heads(centre(batch.x)), batch.y).mean()
            task.log(data_loss=loss, overlap=overlap)
            return len(heads) * (loss + self.weight * overlap)

        task = task.with_recipe(
            loss="cross_entropy", optimizer="adam", learning_rate=self.learning_rate
        )
        heads = [task.new_model() for _ in range(self.members)]
        sb.train(heads, task, joint_objective=objective, schedule=lambda t: min(1, 2 - 2 * t))
        return sb.Predictor(nn.Sequential(backbone, centre, head) for head in heads)

    def overlap(self, heads: sb.Members, h: Tensor, centre: nn.Module) -> Tensor:
        """The dot product of two heads' gradients, averaged over pairs and examples."""
        parts = h.split(max(GRADIENTS_AT_ONCE // len(heads), 1))
        total = torch.stack([self._products(heads, part, centre) for part in parts]).sum()
        mean = total / (len(h) * len(heads) * (len(heads) - 1))
        # The overlap is symmetric, so its gradient is twice that through one side.
        return 2 * mean - mean.detach()

    def _products(self, heads: sb.Members, h: Tensor, centre: nn.Module) -> Tensor:
        x = centre(h).expand(len(heads), *h.shape).requires_grad_()
        g = sb.input_gradient(heads.each(x), x)  # [heads, examples, ...]
        if self.gradient == "times_input" or (self.gradient is None and h.ndim == 2):
            g = g * h
        if self.rectify != "signed":
            g = g.abs() if self.rectify == "absolute" else g.relu()
        # Each head meets the sum of the others, so that the cost is linear in the heads.
        with torch.no_grad():
            near = blurred(g, self.blur) if self.blur and h.ndim == 4 else g
            others = near.sum(0) - near
        return g.flatten() @ others.flatten()


def blurred(images: Tensor, sigma: float) -> Tensor:
    """By a Gaussian whose peak is 1. Without it, heads can deal out one object's pixels among
    themselves instead of moving to another object."""

    def kernel(side: int) -> Tensor:
        places = torch.arange(side, device=images.device, dtype=images.dtype)
        bell = torch.exp(-((places[:, None] - places) ** 2) / (2 * sigma**2))
        # Its far tails are lost in rounding, but as subnormal numbers they stall Intel processors.
        return bell * (bell > 1e-16)

    return ((images @ kernel(images.shape[-1])).mT.contiguous() @ kernel(images.shape[-2])).mT
