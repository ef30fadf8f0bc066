"""Trains one of a few models, and prints what hooks and timers inside it measure, as JSON lines.

    timed_model.py MODEL [OPTION...]

It runs on Python 3.8 and later.
"""

import json
import random
import sys
import time
from collections import Counter

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

OPTIONS = set(sys.argv[2:])


def stage(before, after):
    return nn.Sequential(nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU())


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.middle, self.top = stage(3, 32), stage(32, 96), stage(96, 128)
        self.head = nn.Linear(128, 10)
        self.stem.requires_grad_(False)

    def forward(self, images):
        return self.head(self.top(self.middle(self.stem(images))).mean((2, 3)))

    def batch(self):
        return {"images": torch.ones(16, 3, 64, 64)}


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(1500, 96)
        layer = nn.TransformerEncoderLayer(96, 4, 256, dropout=0.0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(96, 1500, bias=False)
        self.head.weight = self.words.weight

    def forward(self, input_ids, attention_mask=None):
        return self.head(self.encoder(self.words(input_ids)))

    def batch(self):
        lengths = [min(96, int(random.expovariate(1 / 20)) + 8) for _ in range(8)]
        if "by-length" in OPTIONS:
            lengths = lengths[:1] * 8
        mask = torch.arange(96 if "fixed" in OPTIONS else max(lengths)) < torch.tensor([lengths]).T
        COUNTS.update(real=sum(lengths), positions=mask.numel())
        ids = {"input_ids": torch.randint(1, 1500, mask.shape) * mask}
        return ids if "no-mask" in OPTIONS else {**ids, "attention_mask": mask.long()}


class Dense(nn.Module):
    def __init__(self, blocks=4, width=512, rows=256):
        super().__init__()
        self.shape = rows, width
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width), nn.Tanh())
            for _ in range(blocks)
        )

    def forward(self, rows):
        for block in self.blocks:
            again = "checkpoint" in OPTIONS
            rows = checkpoint(block, rows, use_reentrant=False) if again else block(rows)
        return rows

    def batch(self):
        return {"rows": torch.ones(self.shape)}


MODELS = {
    "vision": Vision,
    "text": Text,
    "dense": Dense,
    "small-batch": lambda: Dense(rows=96),
    "huge": lambda: Dense(blocks=1000, width=16, rows=8),
}
COUNTS = Counter()


def time_forward(name, module):
    def enter(*_):
        COUNTS[name] -= time.perf_counter()

    def leave(*_):
        COUNTS[name] += time.perf_counter()

    module.register_forward_pre_hook(enter)
    module.register_forward_hook(leave)


def flip_switches():
    torch.backends.cudnn.benchmark = "benchmark" in OPTIONS
    if "deterministic" in OPTIONS:
        torch.use_deterministic_algorithms(True)
    if "tf32" in OPTIONS and hasattr(torch.backends, "fp32_precision"):
        torch.backends.cuda.matmul.fp32_precision = "tf32"
    elif "tf32" in OPTIONS:
        torch.backends.cuda.matmul.allow_tf32 = True


def facts(model, batch):
    return {
        "torch": torch.__version__,
        "python": "{}.{}".format(*sys.version_info),
        "modules": len(list(model.modules())),
        "parameters": sum(each.numel() for each in model.parameters()),
        "trainable": sum(each.numel() for each in model.parameters() if each.requires_grad),
        "dtype": str(next(model.parameters()).dtype)[6:],
        "inputs": [[name, list(each.shape), str(each.dtype)[6:]] for name, each in batch.items()],
    }


def main():
    torch.set_num_threads(2 if "two-threads" in OPTIONS else 1)
    flip_switches()
    model = MODELS[sys.argv[1]]()
    names = [name for name, child in model.named_children() if not isinstance(child, nn.ModuleList)]
    for name in ["", *names]:
        time_forward(f"in {name}", model.get_submodule(name))
    trained = [each for each in model.parameters() if each.requires_grad]
    adamw = torch.optim.AdamW(trained, 1e-5, fused="fused" in OPTIONS or None)
    known, due = facts(model, model.batch()), 0.0
    while True:
        with torch.autocast("cpu", enabled="autocast" in OPTIONS):
            loss = model(**model.batch()).float().square().mean()
        adamw.zero_grad()
        loss.backward()
        adamw.step()
        COUNTS["steps"] += 1
        if time.monotonic() >= due:
            due = time.monotonic() + 0.25
            print(json.dumps({**known, **COUNTS, "time": time.monotonic()}), flush=True)


if __name__ == "__main__":
    main()
