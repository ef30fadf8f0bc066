"""Point labelling under FSDP. Each rank has one car's sweeps, and one sensor is far denser."""

import itertools
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

WIDTH = 128
BEAMS = (32, 128)
POINTS_PER_BEAM = 160


class PointBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 2 * WIDTH)
        self.down = nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, points):
        return points + self.down(self.up(self.norm(points)).relu())


def my_sweeps(car):
    count = BEAMS[car] * POINTS_PER_BEAM
    stride = BEAMS[car] // min(BEAMS) if "--fixed" in sys.argv else 1
    sweeps = [(torch.randn(count, 4), torch.randint(12, (count,))) for _ in range(50)]
    return [(points[::stride], labels[::stride]) for points, labels in sweeps]


def train(rank, world):
    mesh = init_device_mesh("cpu", (world,))
    torch.manual_seed(0)
    blocks = [PointBlock() for _ in range(2)]
    model = nn.Sequential(nn.Linear(4, WIDTH), *blocks, nn.Linear(WIDTH, 12))
    for module in (*blocks, model):
        fully_shard(module, mesh=mesh)
    optim = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    torch.manual_seed(1 + rank)
    for step, (points, labels) in enumerate(itertools.cycle(my_sweeps(rank))):
        loss = nn.functional.cross_entropy(model(points), labels)
        loss.backward()
        optim.step()
        optim.zero_grad()
        if rank == 0 and step % 200 == 0:
            print(f"[{step}] ce={loss.item():.4f}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    train(dist.get_rank(), dist.get_world_size())
