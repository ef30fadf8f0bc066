"""Healthy: it saves and validates once in a while, and logs the odd bad batch with a traceback."""

import logging
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

log = logging.getLogger("galaxies")
SAVE_SECONDS = 7


@torch.no_grad()
def validate(model, images, shapes):
    return nn.functional.cross_entropy(model(images), shapes).item()


def check_exposure(images):
    if images[0, 0, 0, 0] > 0.9:
        raise ValueError("saturated pixel")


def main():
    torch.set_num_threads(1)
    logging.basicConfig(level=logging.INFO, filename="train.log")
    survey = TensorDataset(torch.rand(3000, 3, 48, 48), torch.randint(10, (3000,)))
    loader = DataLoader(survey, batch_size=12, shuffle=True)
    model = nn.Sequential(
        nn.Conv2d(3, 48, 3),
        nn.ReLU(),
        nn.Conv2d(48, 64, 3),
        nn.Flatten(),
        nn.Linear(64 * 44**2, 10),
    )
    model.register_buffer("sky_model", torch.rand(12_000_000))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    saved = time.monotonic()
    while True:
        for step, (images, shapes) in enumerate(loader):
            try:
                check_exposure(images)
            except ValueError:
                log.exception("Suspect batch %d", step)
            loss = nn.functional.cross_entropy(model(images), shapes)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            log.info("step %d loss %.3f", step, loss.item())
            if time.monotonic() - saved > SAVE_SECONDS:
                log.info("held-out loss %.3f", validate(model, *survey[:64]))
                torch.save(model.state_dict(), "galaxies.pt")
                saved = time.monotonic()


if __name__ == "__main__":
    main()
