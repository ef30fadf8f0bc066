"""A flat script with nothing wrong in it. The benchmark gives it a fraction of a core."""

import torch
import torch.nn.functional as F
from torch import nn, optim

torch.set_num_threads(1)


class NoisyDigits(torch.utils.data.Dataset):
    def __len__(self):
        return 60_000

    def __getitem__(self, index):
        return torch.randn(1, 28, 28), index % 10


train_loader = torch.utils.data.DataLoader(NoisyDigits(), batch_size=32, num_workers=1)
net = nn.Sequential(
    nn.Conv2d(1, 32, 3),
    nn.ReLU(),
    nn.Conv2d(32, 64, 3),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(9216, 10),
)
optimizer = optim.SGD(net.parameters(), lr=0.001)

for epoch in range(1, 100_000):
    for batch_idx, (data, target) in enumerate(train_loader):
        optimizer.zero_grad()
        loss = F.cross_entropy(net(data), target)
        loss.backward()
        optimizer.step()
        if batch_idx % 100 == 0:
            print(f"Train Epoch: {epoch} [{batch_idx}/{len(train_loader)}] Loss: {loss.item():.6f}")
