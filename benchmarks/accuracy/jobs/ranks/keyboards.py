"""Next-key prediction with local SGD. After each round a rank mixes with its ring neighbour."""

from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

KEYS = 60
LOCAL_STEPS = 40


class NextKey(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(KEYS, 48)
        self.gru = nn.GRU(48, 192, batch_first=True)
        self.out = nn.Linear(192, KEYS)

    def forward(self, typed):
        return self.out(self.gru(self.embed(typed))[0]).transpose(1, 2)


@torch.no_grad()
def gossip(model, rank, size):
    ours = parameters_to_vector(model.parameters())
    theirs = torch.empty_like(ours)
    dist.recv(theirs, src=(rank - 1) % size)
    dist.send(ours, dst=(rank + 1) % size)
    vector_to_parameters((ours + theirs) / 2, model.parameters())


def run(rank, size):
    torch.manual_seed(0)
    model = NextKey()
    sgd = torch.optim.SGD(model.parameters(), lr=0.5)
    torch.manual_seed(rank + 1)
    messages = torch.randint(KEYS, (5000, 41))
    for rnd in range(10**7):
        for k in range(LOCAL_STEPS):
            text = messages[torch.randint(len(messages), (48,))]
            loss = nn.functional.cross_entropy(model(text[:, :-1]), text[:, 1:])
            sgd.zero_grad()
            loss.backward()
            sgd.step()
            if rank == 0 and k == 0:
                print(f"round {rnd} perplexity {loss.exp().item():.1f}", flush=True)
        gossip(model, rank, size)


if __name__ == "__main__":
    torch.set_num_threads(1)
    dist.init_process_group("gloo", timeout=timedelta(hours=12))
    run(dist.get_rank(), dist.get_world_size())
