"""Healthy: a masked-note transformer under DDP that accumulates four micro-batches."""

from contextlib import nullcontext

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

n_pitch, n_embd, block_size = 88, 128, 96
micro_batch, grad_accum = 12, 4

torch.set_num_threads(1)
dist.init_process_group(backend="gloo")
master_process = dist.get_rank() == 0
torch.manual_seed(1685 + dist.get_rank())
corpus = torch.randint(n_pitch, (4000, block_size))


class Harmoniser(nn.Module):
    def __init__(self):
        super().__init__()
        self.note = nn.Embedding(n_pitch + 1, n_embd)
        self.beat = nn.Parameter(torch.zeros(block_size, n_embd))
        layer = nn.TransformerEncoderLayer(n_embd, 4, 4 * n_embd, 0.0, batch_first=True)
        self.blocks = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(n_embd, n_pitch)

    def forward(self, notes):
        hidden = torch.rand(notes.shape) < 0.2
        h = self.blocks(self.note(notes.masked_fill(hidden, n_pitch)) + self.beat)
        return nn.functional.cross_entropy(self.head(h[hidden]), notes[hidden])


model = DDP(Harmoniser())
optimizer = torch.optim.AdamW(model.parameters(), lr=6e-4, betas=(0.9, 0.95))

iter_num = 0
while True:
    for micro_step in range(grad_accum):
        with nullcontext() if micro_step == grad_accum - 1 else model.no_sync():
            loss = model(corpus[torch.randint(len(corpus), (micro_batch,))]) / grad_accum
            loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    if master_process and iter_num % 100 == 0:
        print(f"iter {iter_num}: loss {loss.item() * grad_accum:.4f}", flush=True)
    iter_num += 1
