"""shortbench evaluate --method examples/auxiliary_head.py"""

import torch
import torch.nn.functional as F

import shortbench as sb


def shuffle_colours(x: torch.Tensor) -> torch.Tensor:
    return x[:, torch.randperm(x.shape[1])]


@sb.register_method("auxiliary_head")
class AuxiliaryHead(sb.Method):
    """Shuffle the colour channels, and have a second head tell how the image was rotated."""

    weight: float = 0.01

    needs_pixels = True

    def fit(self, task: sb.Task) -> sb.Predictor:
        model = task.new_model()
        rotation_head = torch.nn.Linear(model.feature_dim, 2)

        def objective(model: sb.Model, batch: sb.Batch) -> torch.Tensor:
            upright, turned = model.features(batch.x), model.features(batch.x.flip(-1, -2))
            is_turned = torch.arange(2, device=task.device).repeat_interleave(len(batch.x))
            rotation = F.cross_entropy(rotation_head(torch.cat([upright, turned])), is_turned)
            task.log(rotation_loss=rotation)
            return task.loss(model.head(upright), batch.y).mean() + self.weight * rotation

        sb.train(
            model, task, objective=objective, augment=shuffle_colours, extra_modules=[rotation_head]
        )
        return sb.Predictor([model])
