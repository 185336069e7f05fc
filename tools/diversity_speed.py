"""Times a training step of gradient diversity against a plain per-head, per-pair version.

    python tools/diversity_speed.py

Both take the paper's penalty (no blur) on all 256 examples of a batch of 16×16 images.
"""

import itertools
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import shortbench as sb
from shortbench_baselines.gradient_diversity import GradientDiversity


def plain_step_loss(heads: Sequence[nn.Module], x: Tensor, y: Tensor) -> Tensor:
    losses, gradients = [], []
    for head in heads:
        own = x.clone().requires_grad_()
        outputs = head(own)
        losses.append(F.cross_entropy(outputs, y))
        logit = outputs[:, 1] - outputs[:, 0]
        gradients.append(torch.autograd.grad(logit.sum(), own, create_graph=True)[0].abs())
    pairs = [(a * b).sum() / len(x) for a, b in itertools.combinations(gradients, 2)]
    return torch.stack(losses).mean() + torch.stack(pairs).mean()


def our_step_loss(method: GradientDiversity, heads: sb.Members, x: Tensor, y: Tensor) -> Tensor:
    loss = F.cross_entropy(heads(x).flatten(0, 1), y.repeat(len(heads)))
    return loss + method.overlap(heads, x[: method.penalty_examples], nn.Identity())


def new_head() -> nn.Module:
    hidden = [nn.Linear(256, 16), nn.LeakyReLU(), nn.Linear(16, 16), nn.LeakyReLU()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(16, 2))


def step_timer(members: int, method: GradientDiversity | None) -> Callable[[], float]:
    heads = sb.Members(new_head() for _ in range(members))
    optimizer = torch.optim.Adam(nn.ModuleList(heads).parameters(), fused=True)
    x, y = torch.rand(256, 1, 16, 16), torch.randint(2, (256,))

    def milliseconds() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = our_step_loss(method, heads, x, y) if method else plain_step_loss(list(heads), x, y)
        loss.backward()
        optimizer.step()
        return 1000 * (time.perf_counter() - start)

    return milliseconds


def main() -> None:
    versions = (None, GradientDiversity(blur=0, penalty_examples=256), GradientDiversity())
    print(f"Median ms a step on {torch.get_num_threads()} threads")
    print("Heads     Plain      Ours   Ratio  Defaults")
    for members in (8, 16, 32, 64, 96):
        timers = [step_timer(members, method) for method in versions]
        # In turns, so that a busy moment of the machine slows every version alike.
        rounds = [[[timer() for _ in range(4)][1:] for timer in timers] for _ in range(5)]
        plain, ours, defaults = np.median(rounds, axis=(0, 2))
        print(f"{members:5} {plain:9.1f} {ours:9.1f} {plain / ours:7.1f} {defaults:9.1f}")


if __name__ == "__main__":
    main()
