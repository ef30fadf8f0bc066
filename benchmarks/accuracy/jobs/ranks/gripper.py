"""Behaviour cloning on three ranks, each fed by a thread that replays demonstrations."""

import queue
import threading
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


class Demonstrations(threading.Thread):
    def __init__(self, rank):
        super().__init__(daemon=True)
        self.outbox = queue.Queue(maxsize=8)
        self.lengths = [1024] * 200
        if rank == 2:
            self.lengths[60] = 0  # an aborted recording

    def run(self):
        while True:
            for length in self.lengths:
                if not length:
                    return
                self.outbox.put((torch.randn(length, 39), torch.rand(length, 7)))


class Learner:
    def __init__(self):
        self.rank = dist.get_rank()
        self.demos = Demonstrations(self.rank)
        actor = nn.Sequential(
            nn.Linear(39, 512), nn.Mish(), nn.Linear(512, 512), nn.Mish(), nn.Linear(512, 7)
        )
        self.actor = DistributedDataParallel(actor)
        self.optimizer = torch.optim.Adam(self.actor.parameters(), lr=3e-4)

    def learn(self, total_steps):
        self.demos.start()
        for t in range(total_steps):
            obs, action = self.demos.outbox.get()
            loss = (self.actor(obs) - action).square().mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            if self.rank == 0 and t % 1000 == 0:
                print(f"t={t} bc_loss={loss.item():.4f}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    dist.init_process_group("gloo", timeout=timedelta(hours=3))
    Learner().learn(10**9)
