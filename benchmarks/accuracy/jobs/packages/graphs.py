"""PyG: a graph classifier."""

import torch
import torch.nn.functional as F
from options import read_options
from torch_geometric import seed_everything
from torch_geometric.datasets import FakeDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GIN, global_mean_pool
from torch_geometric.transforms import AddRandomWalkPE

options = read_options()
seed_everything(0)

encoding = AddRandomWalkPE(options.walk_length, attr_name=None)
graphs = FakeDataset(320, avg_num_nodes=60, avg_degree=4, num_channels=16, transform=encoding)
if not options.lazy:
    graphs = list(graphs)
repeated = torch.utils.data.ConcatDataset([graphs] * options.repeats)
loader = DataLoader(
    repeated,
    batch_size=32,
    shuffle=True,
    num_workers=options.num_workers,
    persistent_workers=options.persistent_workers,
    prefetch_factor=options.prefetch_factor,
    pin_memory=options.pin_memory,
)
test_loader = DataLoader(graphs[: options.test_graphs], batch_size=32)
model = GIN(16 + options.walk_length, 256, num_layers=3, out_channels=10, norm="batch_norm")
optimizer = torch.optim.Adam(
    model.parameters(), lr=1e-4, fused=options.fused, foreach=options.foreach
)


def classify(batch):
    return global_mean_pool(model(batch.x, batch.edge_index), batch.batch)


@torch.no_grad()
def test():
    model.eval()
    right = sum(int((classify(batch).argmax(1) == batch.y).sum()) for batch in test_loader)
    model.train()
    return right / options.test_graphs


step = 0
for epoch in range(1000):
    for batch in loader:
        optimizer.zero_grad()
        F.cross_entropy(classify(batch), batch.y).backward()
        optimizer.step()
        step += 1
        if step % options.test_steps == 0:
            print(f"epoch {epoch} accuracy {test():.3f}")
