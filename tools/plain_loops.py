"""The loops that tools/speed.py holds shortbench against, as a researcher would write them."""

import itertools
import json
import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, TensorDataset


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            *(nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        )
        self.skip = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        h = self.first(x)
        return self.body(h) + (self.skip(h) if self.skip else x)


def wrn() -> nn.Module:
    blocks = itertools.starmap(Block, itertools.pairwise([16, 16, 16, 32, 32, 64, 64]))
    end = [nn.BatchNorm2d(64), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)]
    return nn.Sequential(nn.Conv2d(3, 16, 3, 1, 1, bias=False), *blocks, *end)


def head() -> nn.Module:
    hidden = [nn.Linear(256, 16), nn.LeakyReLU(), nn.Linear(16, 16), nn.LeakyReLU()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(16, 1))


class Rows(Dataset[tuple[Tensor, Tensor]]):
    def __init__(self, images: Tensor, labels: Tensor) -> None:
        self.images, self.labels = images, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> tuple[Tensor, Tensor]:
        return self.images[row].float() / 255, self.labels[row]


class InMemory:
    def __init__(self, inputs: Tensor, labels: Tensor) -> None:
        self.x, self.y = inputs if inputs.is_floating_point() else inputs.float() / 255, labels

    def __iter__(self):
        order = torch.randperm(len(self.y), device=self.y.device)
        return ((self.x[rows], self.y[rows]) for rows in order.split(256))


def loader(inputs: Tensor, labels: Tensor) -> DataLoader:
    rows = TensorDataset if inputs.is_floating_point() else Rows
    return DataLoader(rows(inputs, labels), batch_size=256, shuffle=True)


def train(model: nn.Module, batches, epochs: int) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0, momentum=0.9)
    for _ in range(epochs):
        for x, y in batches:
            optimizer.zero_grad()
            F.mse_loss(model(x), F.one_hot(y, 10).float()).backward()
            optimizer.step()


def train_penalised(model: nn.Module, batches, epochs: int) -> None:
    """With a penalty on the input gradient of each example's top output."""
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0, momentum=0.9)
    for _ in range(epochs):
        for x, y in batches:
            outputs = model(x.requires_grad_())
            (gradient,) = torch.autograd.grad(outputs.amax(1).sum(), x, create_graph=True)
            loss = F.mse_loss(outputs, F.one_hot(y, 10).float())
            optimizer.zero_grad()
            (loss + 0.01 * gradient.square().sum() / len(x)).backward()
            optimizer.step()


def train_head(model: nn.Module, batches, epochs: int) -> None:
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(epochs):
        for x, y in batches:
            optimizer.zero_grad()
            F.binary_cross_entropy_with_logits(model(x)[:, 0], y.float()).backward()
            optimizer.step()


def train_diverse(heads: nn.ModuleList, batches, epochs: int) -> None:
    """The paper's penalty on every example, with each head's gradient and each pair in turn."""
    optimizer = torch.optim.Adam(heads.parameters())
    for _ in range(epochs):
        for x, y in batches:
            losses, gradients = [], []
            for one in heads:
                z = one(own := x.clone().requires_grad_())[:, 0]
                losses.append(F.binary_cross_entropy_with_logits(z, y.float()))
                gradients.append(torch.autograd.grad(z.sum(), own, create_graph=True)[0].abs())
            overlap = sum((a * b).sum() for a, b in itertools.combinations(gradients, 2))
            optimizer.zero_grad()
            (sum(losses) / len(heads) + overlap / len(x) / math.comb(len(heads), 2)).backward()
            optimizer.step()


def probe(file: Path, batching, outputs: int, recipe, seeds: int, out: Path) -> list[float]:
    """Whole runs of the README's method on the features in `file`. Returns the worst group's test
    accuracy in each. With one output, the model is the recipe's."""
    splits = torch.load(file)
    centre = splits["train"]["x"].mean(0)
    scale = (splits["train"]["x"] - centre).square().mean().sqrt()
    for split in splits.values():
        split["x"] = (split["x"] - centre) / scale
    train, worst = splits.pop("train"), []
    steps = recipe.epochs * math.ceil(len(train["y"]) / 256)

    def warm_cosine(step: int) -> float:
        return min(10 * (step + 1) / steps, 1) * (1 + math.cos(math.pi * step / steps)) / 2

    for seed in range(seeds):
        torch.manual_seed(seed)
        model, batches = nn.Linear(len(centre), outputs), batching(train["x"], train["y"])
        rate, decay = recipe.learning_rate, recipe.weight_decay
        optimizer = torch.optim.Adam(model.parameters(), rate, weight_decay=decay)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, warm_cosine)
        for _ in range(recipe.epochs):
            for x, y in batches:
                optimizer.zero_grad()
                shrinking_loss(model(x), y).backward()
                optimizer.step()
                schedule.step()
        scores = {name: group_accuracies(model, **split) for name, split in splits.items()}
        (out / f"{seed}.json").write_text(json.dumps(scores))
        worst.append(min(scores["test"]))
    return worst


def shrinking_loss(out: Tensor, y: Tensor) -> Tensor:
    if out.shape[1] == 2:
        return F.cross_entropy(out, y) + 0.01 * out.square().mean()
    return F.binary_cross_entropy_with_logits(out[:, 0], y.float()) + 0.005 * out.square().mean()


@torch.no_grad()
def group_accuracies(model: nn.Module, x: Tensor, y: Tensor, group: Tensor) -> list[float]:
    out = model(x)
    hits = (out.argmax(1) if out.shape[1] == 2 else out[:, 0] > 0) == y
    return [hits[group == each].float().mean().item() for each in group.unique()]
