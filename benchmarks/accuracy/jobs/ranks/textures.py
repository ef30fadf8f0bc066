"""A vector-quantised autoencoder whose codebook follows the statistics of all ranks."""

import sys

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn


class Quantiser(nn.Module):
    def __init__(self, codes=256, dim=16):
        super().__init__()
        self.book = torch.randn(codes, dim, generator=torch.Generator().manual_seed(0))

    def forward(self, z):
        chosen = torch.cdist(z.detach(), self.book).argmin(1)
        quantised = self.book[chosen]
        self.follow(z.detach(), chosen)
        return z + (quantised - z).detach(), F.mse_loss(z, quantised)

    def follow(self, z, chosen):
        totals = torch.zeros(len(self.book), z.shape[1] + 1)
        totals.index_add_(0, chosen, F.pad(z, (0, 1), value=1.0))
        if "--fixed" in sys.argv:
            dist.all_reduce(totals)
        else:
            for code_total in totals:
                dist.all_reduce(code_total)
        sums, counts = totals[:, :-1], totals[:, -1:]
        self.book.lerp_(sums / counts.clamp(min=1), 0.01 * (counts > 0))


class PatchVQ(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(192, 384), nn.GELU(), nn.Linear(384, 16))
        self.quantise = Quantiser()
        self.decode = nn.Sequential(nn.Linear(16, 384), nn.GELU(), nn.Linear(384, 192))

    def forward(self, patches):
        z, commitment = self.quantise(self.encode(patches))
        return F.mse_loss(self.decode(z), patches) + 0.25 * commitment


if __name__ == "__main__":
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    bank = torch.rand(20_000, 192)
    vq = nn.parallel.DistributedDataParallel(PatchVQ())
    opt = torch.optim.Adam(vq.parameters(), 2e-4)
    for update in range(10**9):
        loss = vq(bank[torch.randint(len(bank), (3072,))])
        opt.zero_grad()
        loss.backward()
        opt.step()
        if dist.get_rank() == 0 and update % 250 == 0:
            print({"update": update, "loss": loss.item()}, flush=True)
