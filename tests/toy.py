"""A dataset that trains in a blink, and a way to get a task outside a run."""

import inspect
import textwrap
from pathlib import Path

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector as vector

import shortbench as sb
from shortbench.data.changes import recipe_with
from shortbench.methods.access import allowed
from shortbench.methods.journal import Journal
from shortbench.methods.registry import METHODS
from shortbench.runs.job import attempt

FOR_TABLES = ["balanced_boosting", "gradient_boosting"]
BASELINES = [name for name in METHODS.names() if name not in FOR_TABLES]
"""Those that train the recipe's model."""


class ToyParameters(sb.Parameters):
    noise: int = 60


def accuracy(split):
    return sb.Metric(name=f"{split}_accuracy", description=f"{split} accuracy", splits=(split,))


SPEC = sb.DatasetSpec(
    name="toy",
    version=1,
    description="A bright band gives the class; a colour is its shortcut",
    parameters=ToyParameters(),
    classes=("top", "middle", "bottom"),
    splits={"train": "train", "val": "val", "ood_val": "ood_val", "id": "test", "ood": "test"},
    groups=("agrees", "conflicts"),
    metrics=tuple(map(accuracy, ["id", "ood", "val", "ood_val"])),
    ranking_metric="ood_accuracy",
    id_metric="id_accuracy",
    selections=(
        sb.Selection(
            splits=("ood_val", "id", "ood"),
            validation_metric="ood_val_accuracy",
            test_metric="ood_accuracy",
        ),
    ),
    recipe=sb.Recipe(
        model="mlp",
        loss="cross_entropy",
        optimizer="sgd",
        learning_rate=0.05,
        batch_size=32,
        epochs=3,
    ),
    data_seeds=3,
    train_seeds=1,
)


@sb.register_dataset(SPEC)
def build(sources, parameters, seed):
    random = np.random.RandomState(seed)

    def split(count, shifted):
        labels = random.randint(3, size=count)
        colours = random.randint(3, size=count) if shifted else labels
        images = random.randint(parameters.noise, size=(count, 3, 18, 18))
        images.reshape(count, 3, 3, 6, 18)[np.arange(count), :, labels] += 30
        images[np.arange(count), colours] += 30
        metadata = {"group": colours != labels, "colour": colours}
        return sb.Split(images.astype(np.uint8), labels, metadata)

    return {
        name: split(100 if name == "train" else 60, shifted="ood" in name) for name in SPEC.splits
    }


def make_task(uses=(), dataset="toy", device="cpu", **recipe):
    data = sb.get_dataset(dataset) if isinstance(dataset, str) else dataset
    device = torch.device(device)
    splits = {name: data.split(name) for name in data.spec.splits}
    given = allowed(data.spec, splits, uses, device)
    return sb.Task(given, recipe_with(data.spec, recipe), device, 0, Journal())


def one_step(method, dataset="toy"):
    """The model before, and the gradient that one full-batch step of SGD at rate 1 applied."""
    recipe = {"epochs": 1, "batch_size": 100, "learning_rate": 1}
    task, twin = (make_task(method.uses, dataset, **recipe) for _ in range(2))
    (after,), before = method.fit(task).members, twin.new_model()
    return before, twin.train, vector(before.parameters()) - vector(after.parameters())


def gradient_of(loss, model):
    return vector(g.contiguous() for g in torch.autograd.grad(loss, list(model.parameters())))


DIAL = '''
import torch

import shortbench as sb


class Rule(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.shape = shape

    def forward(self, x):
        bands = x.unflatten(2, (3, 6)).mean((1, 3, 4))
        return x.mean((2, 3)) + self.shape * bands


@sb.register_method("dial")
class Dial(sb.Method):
    """Trains nothing. At 0 it follows the colour, and well above 1 the band."""

    shape: float = 0

    def fit(self, task):
        return sb.Predictor(Rule(self.shape))
'''


def register_pair():
    """The suite `pair`: toy, and a twin that has no groups."""
    twin = SPEC.model_copy(update={"name": "twin", "groups": (), "ceiling": {"noise": 1}})
    sb.register_dataset(twin)(build)
    sb.register_suite(sb.Suite(name="pair", version=1, tasks=("toy@1", "twin@1")))


RANGED = DIAL.replace("import torch", "from typing import Annotated\n\nimport torch").replace(
    "shape: float = 0", "shape: Annotated[float, sb.Uniform(0, 1.6)] = 0"
)


def file_with(cls, top="", name="mine.py"):
    """Writes a method's class to a file of its own, below the lines `top`."""
    imports = "from pathlib import Path\nfrom typing import ClassVar\n\nimport shortbench as sb"
    source = f"{imports}\n{top}\n\n{textwrap.dedent(inspect.getsource(cls))}"
    Path(name).write_text(source, "utf-8")
    return name


def in_turn(jobs, _):
    """In place of worker processes, which take seconds to start."""
    return ((job, attempt(job, wait=True)) for job in jobs)
