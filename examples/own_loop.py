"""A model and a loop of your own, scored after every epoch: python examples/own_loop.py"""

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms

import shortbench as sb

transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.25)])


def network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 5, stride=2), nn.ReLU(), nn.Conv2d(16, 32, 5, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 5 * 5, 10)),
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    data, model = sb.get_dataset("digits_photos"), network()
    optimizer = torch.optim.Adam(model.parameters(), 0.003)

    def predictions(name: str) -> dict[str, torch.Tensor]:
        return {name: sb.predict(model, data.split(name, transform))}

    for epoch in range(1, 5):
        for x, y, _ in DataLoader(data.split("train", transform), batch_size=64, shuffle=True):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
        print(f"epoch {epoch}:", sb.score(data, predictions("val") | predictions("ood_val")))

    print("test:", sb.score(data, predictions("seen_shuffle")))
    torch.save(model.state_dict(), "checkpoint.pt")
