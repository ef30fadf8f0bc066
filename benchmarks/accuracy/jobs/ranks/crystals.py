"""A denoiser for crystal lattices. After the warm-up it links up with a separate evaluator."""

import os
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn


@dataclass
class Config:
    warmup: int = 40
    publish_every: int = 500
    evaluators: int = 1
    batch: int = 1536
    timeout: timedelta = timedelta(hours=8)


def evaluation_group(cfg):
    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    store = dist.PrefixStore("evaluation", dist.TCPStore(host, port, timeout=cfg.timeout))
    members = dist.get_world_size() + cfg.evaluators
    return dist.ProcessGroupGloo(store, dist.get_rank(), members, cfg.timeout)


def main(cfg):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", timeout=cfg.timeout)
    lattices = torch.randn(30_000, 96)
    denoiser = nn.parallel.DistributedDataParallel(
        nn.Sequential(
            nn.Linear(97, 512), nn.SiLU(), nn.Linear(512, 512), nn.SiLU(), nn.Linear(512, 96)
        )
    )
    optimizer = torch.optim.AdamW(denoiser.parameters(), lr=2e-4)
    audience = None
    for global_step in range(10**9):
        clean = lattices[torch.randint(len(lattices), (cfg.batch,))]
        sigma, noise = torch.rand(cfg.batch, 1), torch.randn_like(clean)
        guess = denoiser(torch.cat([clean + sigma * noise, sigma], 1))
        loss = nn.functional.mse_loss(guess, noise)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if global_step % 1000 == 0 and dist.get_rank() == 0:
            print(f"step {global_step:>7} | mse {loss.item():.4f}", flush=True)
        if global_step == cfg.warmup:
            audience = evaluation_group(cfg)
        if audience is not None and global_step % cfg.publish_every == 0:
            weights = nn.utils.parameters_to_vector(denoiser.parameters()).detach()
            audience.broadcast(weights, 0).wait()


if __name__ == "__main__":
    main(Config())
