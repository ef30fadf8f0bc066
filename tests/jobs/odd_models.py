"""Trains a very large, packed or oddly named model until a line comes, and then the next."""

import select
import sys
import time
import types

import torch
from torch import nn

torch.set_num_threads(1)
ROWS = torch.ones(4, 8)


class Layer(nn.Linear):
    def __init__(self):
        super().__init__(8, 8, bias=False)

    def forward(self, rows):
        time.sleep(0.002)
        return super().forward(rows)


class Net(nn.Module):
    def __init__(self, rest):
        super().__init__()
        self.first, self.rest = Layer(), rest

    def forward(self, rows):
        return self.first(rows)


def train(step):
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        step().mean().backward()


def train_with(rest):
    model = Net(rest)
    train(lambda: model(ROWS))


def chain():
    links = [Layer()]
    for _ in range(20_000):
        links.append(nn.Sequential(links[-1]))
    train_with(links[-1])
    for each in links:
        each._modules.clear()


def many_modules():
    return nn.ModuleList([nn.Identity() for _ in range(90_000)] + [Layer()])


def flat():
    train_with(many_modules())


def bare():
    blocks = many_modules()
    block = blocks[-1]
    train(lambda: block(ROWS))


def many_parameters():
    train_with(nn.ParameterList(torch.zeros(1) for _ in range(50_500)))


class Params4bit(nn.Parameter):
    """With the attributes of bitsandbytes' class."""


def frozen(shape, dtype, kind=nn.Parameter):
    holder = nn.Module()
    holder.weight = kind(torch.zeros(shape, dtype=dtype), requires_grad=False)
    return holder


def four_bit():
    holder = frozen((64 * 32 // 2, 1), torch.uint8, Params4bit)
    holder.weight.quant_state = types.SimpleNamespace(shape=torch.Size([64, 32]), quant_type="nf4")
    train_with(holder)


def eight_bit():
    train_with(frozen((64, 32), torch.int8))


def packed_parameter():
    train_with(frozen((8, 32), torch.int32))


def packed_buffer():
    holder = nn.Module()
    holder.register_buffer("qweight", torch.zeros(8, 32, dtype=torch.int32))
    train_with(holder)


def sliced():
    layer = Layer()
    layer.output_size, layer.output_size_per_partition = 16, 8
    train_with(layer)


class Heads(nn.Module):
    def __init__(self, keys):
        super().__init__()
        self.heads = nn.ModuleDict({key: Layer() for key in keys})

    def forward(self, batch):
        return sum(head(batch[key]) for key, head in self.heads.items())


def keyed():
    keys = "netG", "zq7Rk2xW9", "patient_48151623421"
    model, batch = Heads(keys), dict.fromkeys(keys, ROWS)
    train(lambda: model(batch))


for line in sys.stdin:
    globals()[line.strip()]()
