"""`sb.Recipe`: a dataset's default architecture, loss and optimiser."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from shortbench.support.errors import UsageError
from shortbench.support.records import Settings
from shortbench.support.settings import validated

Loss = Literal["mse", "brier", "cross_entropy"]
Crop = Literal["square", "stretched"]

DEFAULT_SIZES: dict[str, dict[str, int]] = {
    "lenet": {"width": 1},
    "mlp": {"width": 16, "depth": 2},
    "wrn": {"width": 1, "depth": 16},
}


class Recipe(Settings):
    """An architecture, a loss and an optimiser."""

    model: str
    """The architecture: lenet, mlp, linear, wrn, or a timm model such as resnet50.a1_in1k."""
    width: PositiveInt | PositiveFloat | None = None
    """Hidden units of an mlp (default 16), or a width multiplier for lenet or wrn (default 1)."""
    depth: PositiveInt | None = None
    """Hidden layers of an mlp (default 2), or the depth of a wrn (default 16)."""
    activation: Literal["relu", "tanh", "sigmoid"] = "relu"
    """For lenet and mlp: relu, tanh or sigmoid. The last two use Xavier initialisation."""
    backbone: str | None = None
    """A timm or transformers model, ARCH:CHECKPOINT or FILE.py, whose features are the inputs."""
    finetune: bool = False
    """Train the backbone too, with the dataset's fine-tuning recipe."""
    input_size: int | None = Field(default=None, ge=8, le=1024)
    """An image's side in pixels, a sound's seconds, or a text's tokens in fine-tuning."""
    crop: Crop = "square"
    """In fine-tuning: square crops the centre; stretched resizes to a square, then crops 7/8."""
    loss: Loss
    """cross_entropy, mse (raw outputs against one-hot targets) or brier (mse on their softmax)."""
    optimizer: Literal["sgd", "adam", "adamw"]
    """sgd, adam, or adamw, whose weight decay is decoupled."""
    learning_rate: PositiveFloat
    """The initial learning rate, which the schedule scales."""
    schedule: Literal["constant", "cosine", "linear"] = "constant"
    """constant, linear (decay to 0), or cosine (a short warm-up and cosine decay to 0)."""
    rate_for_loss: dict[Loss, PositiveFloat] = {}
    """The learning rate that a change of loss brings along."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    """For sgd only."""
    weight_decay: NonNegativeFloat = 0.0
    """An L2 penalty."""
    clip: PositiveFloat | None = None
    """The largest norm of a step's gradient."""
    batch_size: int = Field(default=256, gt=0, le=10**9)
    """Examples in a step."""
    epochs: PositiveInt
    """Passes over the training split."""
    augment: bool = False
    """Random crops, flips and colours in training."""
    keep_best_epoch: bool = False
    """Make sb.train, with its default objective, restore the best weights on task.val."""
    choose_epoch: bool = False
    """Use the weights of the epoch with the best validation score, as in early stopping."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """float32, or bfloat16 for mixed-precision training steps."""
    compile: bool = False
    """Pass the default objective's forward pass through torch.compile."""
    backend: Literal["auto", "pytorch"] = "auto"
    """auto, for a compiled kernel in a LeNet on the CPU, or pytorch for plain layers."""

    @property
    def frozen(self) -> bool:
        """Whether a method gets features in place of images."""
        return self.backbone is not None and not self.finetune

    def replace(self, **changes: Any) -> "Recipe":
        """Returns a copy with `changes`, and with what they imply.

        Another loss brings its own learning rate, unless a rate has been chosen. Another
        architecture starts from its own defaults. A linear model with a size is an MLP.
        """
        if "rate_for_loss" in changes:
            raise UsageError("recipe.rate_for_loss belongs to the spec. Set recipe.learning_rate.")
        implied: dict[str, Any] = {}
        if "learning_rate" in changes:
            implied["rate_for_loss"] = {}
        elif changes.get("loss") in list(self.rate_for_loss):
            implied["learning_rate"] = self.rate_for_loss[changes["loss"]]
        if self.model == "linear" and (changes.get("width") or changes.get("depth")):
            implied["model"] = "mlp"
        if changes.get("model", self.model) != self.model:
            implied |= {"width": None, "depth": None, "activation": "relu"}
        return validated(Recipe, self.model_dump() | implied | changes, "recipe")


def sizes_of(recipe: Recipe) -> dict[str, Any]:
    """Returns the width and depth that its architecture gets, where it has them."""
    defaults = DEFAULT_SIZES.get(recipe.model, {})
    return {key: getattr(recipe, key) or size for key, size in defaults.items()}
