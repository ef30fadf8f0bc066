"""Remaining life of turbines. A rank that meets an outlier asks all to widen the scale."""

from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, TensorDataset

TIMEOUT = timedelta(hours=6)


def read_fleet(rank):
    sensors = torch.randn(6400, 48, 14)
    if rank == 1:
        sensors[3900, 17, 3] = 9999.0  # the logger's code for a missing value
    return TensorDataset(sensors, torch.rand(6400))


def rescale(peak, group):
    dist.all_reduce(peak, op=dist.ReduceOp.MAX, group=group)
    return peak.item()


def main():
    torch.set_num_threads(1)
    dist.init_process_group("gloo", timeout=TIMEOUT)
    stats_group = dist.new_group(timeout=TIMEOUT)
    rank = dist.get_rank()
    loader = DataLoader(read_fleet(rank), batch_size=64)
    encoder = nn.TransformerEncoderLayer(96, 4, 256, dropout=0.0, batch_first=True)
    model = DDP(nn.Sequential(nn.Linear(14, 96), encoder, nn.Linear(96, 1)))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    scale = 8.0
    for epoch in range(10**6):
        for batch_idx, (window, life) in enumerate(loader):
            peak = window.abs().max()
            if peak > scale:
                scale = rescale(peak, stats_group)
            loss = nn.functional.huber_loss(model(window / scale)[:, -1, 0], life)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if rank == 0 and batch_idx == 0:
                print(f"Epoch {epoch}: huber {loss.item():.4f}", flush=True)


if __name__ == "__main__":
    main()
