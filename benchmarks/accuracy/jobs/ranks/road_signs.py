"""Healthy: DDP with one loader worker per rank, and the loss averaged over ranks each step."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, DistributedSampler


class Signs(Dataset):
    def __init__(self, count):
        self.pixels = torch.randint(256, (count, 3, 36, 36), dtype=torch.uint8)
        self.labels = torch.randint(43, (count,))

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        top, left = torch.randint(5, (2,)).tolist()
        return self.pixels[index, :, top : top + 32, left : left + 32] / 255, self.labels[index]


def stage(inputs, outputs, stride):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1), nn.GroupNorm(8, outputs), nn.ReLU()
    )


def train_one_epoch(model, loader, optimizer, epoch):
    for i, (images, target) in enumerate(loader):
        loss = nn.functional.cross_entropy(model(images), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        mean_loss = loss.detach() / dist.get_world_size()
        dist.all_reduce(mean_loss)
        if i % 100 == 0 and dist.get_rank() == 0:
            print(f"Epoch [{epoch}][{i}/{len(loader)}] loss {mean_loss.item():.4f}", flush=True)


def main():
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    signs = Signs(12_800)
    sampler = DistributedSampler(signs)
    loader = DataLoader(signs, 32, sampler=sampler, num_workers=1, persistent_workers=True)
    body = [stage(3, 32, 1), stage(32, 64, 2), stage(64, 64, 1), stage(64, 96, 2)]
    model = DistributedDataParallel(
        nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(96, 43))
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for epoch in range(10**6):
        sampler.set_epoch(epoch)
        train_one_epoch(model, loader, optimizer, epoch)


if __name__ == "__main__":
    main()
