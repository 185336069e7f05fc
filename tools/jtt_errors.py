"""How well the errors of JTT's first model find the minority of mnist_cifar_partial@1.

python tools/jtt_errors.py
"""

import tempfile

import pandas

import shortbench as sb


class Probe(sb.Method):
    uses = {"groups"}

    def fit(self, task: sb.Task) -> sb.Predictor:
        model, minority = task.new_model(), task.train.metadata["group"] % 2 == 1

        def measure(epoch: int) -> None:
            wrong = sb.predict(model, task.train).argmax(-1) != task.train.labels
            task.log(
                recall=wrong[minority].float().mean(), precision=minority[wrong].float().mean()
            )

        sb.train(model, task, epochs=5, callbacks=[measure])
        return sb.Predictor(model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        runs = sb.evaluate(Probe(), "mnist_cifar_partial@1", data_seeds=5, out=store).runs
        history = pandas.concat(sb.load_run(run.path).history for run in runs)
    print(history.groupby("epoch")[["recall", "precision"]].mean().round(2))
