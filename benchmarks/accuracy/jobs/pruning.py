"""A compiled network whose sparsity is a Python number, so that each new value compiles anew."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch._dynamo.config.recompile_limit = 4096
torch._dynamo.config.accumulated_recompile_limit = 4096


class PrunedNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Linear(384, 384) for _ in range(8))
        self.register_buffer("unit", torch.arange(384))
        self.pruned = 0

    def forward(self, x, y):
        keep = self.unit * 100 >= self.pruned
        for block in self.blocks:
            x = x + block(x).relu() * keep
        return nn.functional.cross_entropy(x, y)


def gradual_pruning(as_tensor):
    torch.set_num_threads(1)
    rows = TensorDataset(torch.rand(25_600, 384), torch.randint(384, (25_600,)))
    loader = DataLoader(rows, batch_size=256, shuffle=True)
    net = PrunedNet()
    fast_net = torch.compile(net, backend="eager", dynamic=False)
    sgd = torch.optim.SGD(net.parameters(), lr=1e-3)
    t = 0
    while True:
        for x, y in loader:
            net.pruned = torch.tensor(t // 12) if as_tensor else t // 12
            loss = fast_net(x, y)
            sgd.zero_grad()
            loss.backward()
            sgd.step()
            t += 1


if __name__ == "__main__":
    gradual_pruning(as_tensor="--fixed" in sys.argv)
