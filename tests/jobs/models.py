"""Trains the named model until a line comes on standard input, and then the next."""

import argparse
import copy
import select
import sys
import time
import types

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.set_num_threads(1)
ROWS = torch.ones(256, 128)


def layers():
    return nn.Sequential(nn.Linear(128, 128), nn.Tanh(), nn.Linear(128, 128))


def steps():
    print("ready", flush=True)
    count = 0
    while not select.select([sys.stdin], [], [], 0)[0]:
        yield (count := count + 1)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.body = nn.Embedding(100, 128), layers()
        self.head = nn.Linear(128, 100, bias=False)
        self.head.weight = self.words.weight
        self.body[0].requires_grad_(False)

    def forward(self, input_ids, attention_mask, **_):
        return self.head(self.body(self.words(input_ids)))


def tied():
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    model = nn.parallel.DistributedDataParallel(Tied())
    mask = (torch.arange(32) < torch.tensor([[4], [12]] * 4)).long()
    extra = {"a private sentence": mask}
    for _ in steps():
        model(mask * 77, attention_mask=mask, **extra).mean().backward()


def text(width, length):
    mask = (torch.arange(width) < torch.full((4, 1), length)).long()
    return {"input_ids": mask * 77, "attention_mask": mask}


QUESTION, ANSWER = text(16, 16), text(64, 8)


class Slow(torch.autograd.Function):
    """Takes time by the width of the rows, and leaves the cores to the tests."""

    @staticmethod
    def forward(context, rows):
        time.sleep(0.002 * rows.shape[1])
        return rows.clone()

    @staticmethod
    def backward(context, gradient):
        time.sleep(0.05)
        return gradient


class Encoder(nn.Embedding):
    def forward(self, input_ids, attention_mask):
        return Slow.apply(super().forward(input_ids)).mean()


class Ranking(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = Encoder(100, 8)

    def forward(self, columns):
        return sum(self.encoder(**each) for each in columns)


def two_masks():
    loss = Ranking()
    for _ in steps():
        loss([QUESTION, ANSWER]).backward()


def two_calls():
    model = Encoder(100, 8)
    for _ in steps():
        (model(**QUESTION) * model(**ANSWER)).backward()


def calls_in_a_loop():
    model = Encoder(100, 8)
    for _ in steps():
        sum([model(**each) for each in (QUESTION, ANSWER)]).backward()


def distilled():
    student, teacher = Encoder(100, 8), Encoder(100, 8)
    for _ in steps():
        (student(**ANSWER) - teacher(**ANSWER).detach()).backward()


class Clouds(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.criterion = layers(), nn.MSELoss()

    def forward(self, batch):
        return self.body(batch.points)


def batch_object():
    model, batch = Clouds(), types.SimpleNamespace(points=ROWS)
    for _ in steps():
        model.criterion(model(batch), ROWS).backward()


def adversaries():
    maker, critic, loss = layers(), layers(), nn.MSELoss()
    for _ in steps():
        for trained, frozen in ((maker, critic), (critic, maker)):
            trained.requires_grad_(True)
            frozen.requires_grad_(False)
            loss(critic(maker(ROWS)), ROWS).backward()


def recomputed():
    blocks = nn.ModuleList([layers(), layers()])
    adamw = torch.optim.AdamW(blocks.parameters(), fused=True)
    for _ in steps():
        rows = ROWS
        for block in blocks:
            rows = checkpoint(block, rows, use_reentrant=False)
        rows.mean().backward()
        adamw.step()


def averaged():
    model = layers()
    average = copy.deepcopy(model).eval()
    for step in steps():
        model(ROWS).mean().backward()
        if step == 500:
            for _ in range(1000):
                average(ROWS)
            print("validated", flush=True)


def switched():
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    model = layers()
    for _ in steps():
        with torch.autocast("cpu"):
            loss = model(ROWS[:8]).mean()
        loss.backward()


class Attending(nn.Sequential):
    _supports_sdpa = True

    def __init__(self, *children, **settings):
        super().__init__(*children)
        usual = {"attn_logit_softcapping": None, "_output_attentions": False}
        self.config = argparse.Namespace(_attn_implementation_internal="eager", **usual | settings)


def attending(**settings):
    model = Attending(Attending(layers(), **settings))
    for _ in steps():
        model(ROWS).mean().backward()


def capped():
    attending(attn_logit_softcapping=50.0)


def returning_weights():
    attending(_output_attentions=True)


for line in sys.stdin:
    globals()[line.strip()]()
