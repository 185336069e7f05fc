"""Kirichenko, Izmailov and Wilson (2023), Last Layer Re-Training is Sufficient for Robustness to
Spurious Correlations: deep feature reweighting."""

from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

import shortbench as sb
from shortbench_baselines._sampling import balanced_rows


@sb.register_method("dfr")
class DFR(sb.Method):
    """ERM, with its last layer fitted again to group-balanced held-out data."""

    reweight_on: Literal["ood_validation", "validation"] = "ood_validation"
    """ood_validation, as in the paper, or validation, for datasets that have none."""
    c: Annotated[PositiveFloat, sb.LogUniform(0.01, 1)] = 1.0
    """The inverse strength of the L1 penalty."""
    subsets: PositiveInt = 10
    """The layer is the mean of fits to this many balanced subsets."""

    @property
    def uses(self) -> set[str]:  # type: ignore[override]
        return {"groups", self.reweight_on} - {"validation"}

    def fit(self, task: sb.Task) -> sb.Predictor:
        held_out = task.ood_val if self.reweight_on == "ood_validation" else task.val
        if len(held_out.labels.unique()) < task.num_classes:
            raise sb.ShortbenchError(f"dfr needs every class in the {self.reweight_on} data.")
        model = task.new_model()
        sb.train(model, task)

        seen, features = (
            sb.predict(model.features, split).cpu().double().numpy()
            for split in (task.train, held_out)
        )
        mean, spread = seen.mean(0), seen.std(0)
        spread[spread < 1e-6] = 1
        standard, y = (features - mean) / spread, held_out.labels.cpu().numpy()
        cell = held_out.metadata["group"] * task.num_classes + held_out.labels
        subsets = [balanced_rows(cell).cpu().numpy() for _ in range(self.subsets)]
        layer = np.mean([self.regress(standard[rows], y[rows]) for rows in subsets], axis=0)

        weight = layer[:, :-1] / spread
        model.head = nn.Linear(model.feature_dim, task.num_classes, device=task.device)
        state = {"weight": weight, "bias": layer[:, -1] - weight @ mean}
        model.head.load_state_dict({name: torch.from_numpy(v).float() for name, v in state.items()})
        return sb.Predictor([model])

    def regress(self, features: Any, y: Any) -> Any:
        """Each class against the rest: [classes, features + 1], with the bias last."""
        from sklearn.linear_model import LogisticRegression

        regression = LogisticRegression(C=self.c, l1_ratio=1, solver="liblinear", max_iter=1000)
        fits = (regression.fit(features, y == label) for label in np.unique(y))
        return [np.append(fit.coef_, fit.intercept_) for fit in fits]
