"""An MLP that writes a TensorBoard histogram of every weight at every step."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

HISTOGRAM_EVERY = 2000 if "--fixed" in sys.argv else 1


def main():
    torch.set_num_threads(1)
    patches = TensorDataset(torch.rand(9600, 16, 192), torch.randint(10, (9600,)))
    loader = DataLoader(patches, batch_size=48, shuffle=True)
    model = nn.Sequential(
        nn.Linear(192, 768), nn.GELU(), nn.Linear(768, 768), nn.Flatten(), nn.Linear(16 * 768, 10)
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    writer = SummaryWriter("runs")
    n_iter = 0
    for epoch in range(10**6):
        for x, y in tqdm(loader, desc=f"epoch {epoch}"):
            loss = nn.functional.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            n_iter += 1
            writer.add_scalar("train/loss", loss.item(), n_iter)
            if n_iter % HISTOGRAM_EVERY == 0:
                for name, weight in model.named_parameters():
                    writer.add_histogram(name, weight, n_iter)


if __name__ == "__main__":
    main()
