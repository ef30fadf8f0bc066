"""A transformer under FSDP2. With its one rank, the hooks and streams run, but no exchange."""

import torch
from networks import transformer
from sizing import shrunk
from torch import distributed
from torch.distributed.fsdp import fully_shard
from torch.nn import functional

WORDS = 2000

distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
torch.cuda.set_device(0)
mesh = distributed.DeviceMesh.from_group(distributed.group.WORLD, "cuda")
model = transformer(shrunk(1024), 8, WORDS).cuda()
for layer in model[1:-1]:
    fully_shard(layer, mesh=mesh)
fully_shard(model, mesh=mesh)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
for step in range(10**7):
    tokens = torch.randint(WORDS, (32, shrunk(512))).cuda()
    loss = functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    if step % 10 == 0:
        print(step, loss.item())
