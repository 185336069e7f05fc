"""Zhang, Sohoni, Zhang, Finn and Ré (2022), Correct-N-Contrast: A Contrastive Approach for
Improving Robustness to Spurious Correlations."""

from typing import Annotated

import torch.nn.functional as F
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

import shortbench as sb
from shortbench_baselines._groups import balancing_weights

ENCODER_WIDTH = 32
"""Of the linear encoder that a linear model gets, to have features that it can learn."""


@sb.register_method("cnc")
class CorrectNContrast(sb.Method):
    """A second model, whose features join the examples of a class that a first model told apart."""

    identification: Annotated[float, sb.LogUniform(0.05, 0.5)] = Field(default=0.2, gt=0, le=1)
    """The share of the recipe's epochs that the first model trains for."""
    weight: Annotated[float, sb.Uniform(0.5, 0.9)] = Field(default=0.75, ge=0, lt=1)
    """The contrastive loss's share of the objective. The rest is the cross-entropy's."""
    temperature: Annotated[PositiveFloat, sb.Choice(0.05, 0.1)] = 0.1
    """Of the features' cosine similarities."""
    contrasted: PositiveInt = 128
    """This many examples of each batch are contrasted with each other."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        second, first, y = task.new_model(), task.new_model(), task.train.labels
        if not list(second.features.parameters()):
            encoder = nn.Sequential(second.features, nn.Linear(second.feature_dim, ENCODER_WIDTH))
            second = sb.Model(encoder, task.new_model([ENCODER_WIDTH]).head, ENCODER_WIDTH)

        epochs = max(round(self.identification * task.recipe.epochs), 1)
        sb.train(first, task.with_recipe(epochs=epochs, keep_best_epoch=False))
        guess = sb.predict(first, task.train).argmax(-1)

        def objective(model: sb.Model, batch: sb.Batch) -> Tensor:
            features, rows = model.features(batch.x), batch.index[: self.contrasted]
            loss = task.loss(model.head(features), batch.y).mean()
            contrast = contrastive(features[: len(rows)], y[rows], guess[rows], self.temperature)
            task.log(data_loss=loss, contrast=contrast)
            return self.weight * contrast + (1 - self.weight) * loss

        sb.train(second, task, objective=objective, weights=balancing_weights(2 * y + (guess != y)))
        return sb.Predictor([second])


def contrastive(features: Tensor, y: Tensor, guess: Tensor, temperature: float) -> Tensor:
    """Averaged over the anchors that have a positive: an example with their class and another
    guess. A negative has their guess and another class."""
    same_class, same_guess = y[:, None] == y, guess[:, None] == guess
    positive, negative = same_class & ~same_guess, same_guess & ~same_class
    unit = F.normalize(features.float())
    similarity = (unit @ unit.T).float() / temperature
    log_shares = similarity.masked_fill(~(positive | negative), -1e9).log_softmax(-1)
    losses = -(log_shares * positive).sum(-1) / positive.sum(-1).clamp(min=1)
    return losses.sum() / positive.any(-1).sum().clamp(min=1)
