"""shortbench evaluate --method examples/random_forest.py"""

from sklearn.ensemble import RandomForestClassifier

import shortbench as sb


@sb.register_method("random_forest")
class RandomForest(sb.Method):
    """scikit-learn on raw pixels: a member can be any function from a batch to probabilities."""

    trees: int = 100

    def fit(self, task: sb.Task) -> sb.Predictor:
        forest = RandomForestClassifier(self.trees, random_state=task.seed)
        forest.fit(task.train.inputs().flatten(1).cpu(), task.train.labels.cpu())
        return sb.Predictor([lambda x: forest.predict_proba(x.flatten(1).cpu())])
