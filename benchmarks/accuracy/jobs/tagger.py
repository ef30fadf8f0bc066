"""A compiled tagger whose every new sentence length is a new graph."""

import random
import sys

import torch
import torch.nn.functional as F
from torch import nn

PAD_TO_MAX = "--fixed" in sys.argv
SHORTEST, LONGEST = 600, 900

torch._dynamo.config.recompile_limit = 10_000
torch._dynamo.config.accumulated_recompile_limit = 10_000


def sentences():
    """Batches come sorted into runs of one length."""
    while True:
        length = LONGEST if PAD_TO_MAX else random.randint(SHORTEST, LONGEST)
        for _ in range(4):
            yield torch.randint(1000, (4, length)), torch.randint(9, (4, length))


def main():
    torch.set_num_threads(1)
    layers = [nn.Embedding(1000, 128)]
    for _ in range(4):
        layers += [nn.Linear(128, 128), nn.LayerNorm(128), nn.GELU()]
    model = nn.Sequential(*layers, nn.Linear(128, 9))
    optimizer = torch.optim.AdamW(model.parameters())

    for step, (words, tags) in enumerate(sentences()):
        loss = compiled_loss(model, words, tags)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 200 == 0:
            print(f"step {step} loss {loss.item():.3f}")


@torch.compile(backend="aot_eager", dynamic=False)
def compiled_loss(model, words, tags):
    return F.cross_entropy(model(words).flatten(0, 1), tags.flatten())


if __name__ == "__main__":
    main()
