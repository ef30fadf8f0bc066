"""A detector that pairs its tokens, and matches them to boxes, in Python loops."""

import itertools
import sys

import torch
from placement import DEVICE, placed
from torch import nn

FIXED = "--fixed" in sys.argv
BATCH, TOKENS, WIDTH, BOXES = 8, 144, 128, 40


def pair_tokens(affinity: torch.Tensor) -> torch.Tensor:
    if FIXED:
        return affinity.argmax(dim=2)
    scores = affinity.detach().cpu().numpy()
    partners = [[0] * TOKENS for _ in range(BATCH)]
    for image, token in itertools.product(range(BATCH), range(TOKENS)):
        for other in range(TOKENS):
            if scores[image, token, other] > scores[image, token, partners[image][token]]:
                partners[image][token] = other
    return torch.tensor(partners, device=DEVICE)


def matching_loss(predicted: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
    distances = torch.cdist(boxes, predicted)
    if FIXED:
        return distances.amin(dim=2).mean()
    costs = distances.detach().cpu().numpy()
    matches = [[0] * BOXES for _ in range(BATCH)]
    for image, box in itertools.product(range(BATCH), range(BOXES)):
        for token in range(TOKENS):
            if costs[image, box, token] < costs[image, box, matches[image][box]]:
                matches[image][box] = token
    return distances.gather(2, torch.tensor(matches, device=DEVICE).unsqueeze(2)).mean()


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = nn.Sequential(
            nn.Conv2d(3, WIDTH, 8, stride=8), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        )
        self.head = nn.Linear(WIDTH, 4)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        tokens = self.backbone(images).flatten(2).transpose(1, 2)
        partners = pair_tokens(tokens @ tokens.transpose(1, 2))
        paired = tokens + tokens.gather(1, partners.unsqueeze(2).expand_as(tokens))
        return torch.sigmoid(self.head(paired))


def train() -> None:
    torch.set_num_threads(1)
    model = placed(Detector())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images, boxes = torch.rand(BATCH, 3, 96, 96).to(DEVICE), torch.rand(BATCH, BOXES, 4).to(DEVICE)
    for step in itertools.count():
        loss = matching_loss(model(images), boxes)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step == 0:
            print("training", flush=True)


if __name__ == "__main__":
    train()
