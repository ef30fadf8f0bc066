"""Few-shot episodes in short epochs. Each new worker parses the annotation file again."""

import json
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Episodes(Dataset):
    def __init__(self, annotation_file):
        self.annotation_file = annotation_file
        self.labels = None

    def __len__(self):
        return 160

    def __getitem__(self, i):
        return torch.rand(3, 40, 40), self.labels[i]


def open_annotations(worker_id):
    dataset = torch.utils.data.get_worker_info().dataset
    with open(dataset.annotation_file) as f:
        dataset.labels = [json.loads(line)["label"] for line in f]


def main():
    torch.set_num_threads(1)
    with open("annotations.jsonl", "w") as f:
        f.writelines(f'{{"id": {i}, "label": {i % 5}}}\n' for i in range(150_000))
    episodes = DataLoader(
        Episodes("annotations.jsonl"),
        batch_size=8,
        num_workers=2,
        worker_init_fn=open_annotations,
        persistent_workers="--fixed" in sys.argv,
    )
    net = nn.Sequential(
        nn.Conv2d(3, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.Flatten(), nn.Linear(64 * 36**2, 5)
    )
    sgd = torch.optim.SGD(net.parameters(), lr=1e-4)
    for epoch in range(10**6):
        for batch_idx, (x, y) in enumerate(episodes):
            loss = nn.functional.cross_entropy(net(x), y)
            sgd.zero_grad()
            loss.backward()
            sgd.step()
            if batch_idx == 0:
                print(f"epoch {epoch}: {loss.item():.3f}")


if __name__ == "__main__":
    main()
