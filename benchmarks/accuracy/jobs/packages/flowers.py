"""torchvision: a ResNet on a folder of photos."""

import torch
import torch.nn.functional as F
from decoded import Decoded
from options import read_options
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, models, transforms

options = read_options()

jitter = transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)
crop = transforms.RandomResizedCrop(64)
steps = [jitter, crop] if options.jitter_first else [crop, jitter]
transform = transforms.Compose([*steps, transforms.ToTensor()])
photos = datasets.ImageFolder(f"{options.data}/{options.photos}/images/train", transform)
if options.cached:
    photos = Decoded(photos.samples, transform)
loader = DataLoader(
    Subset(photos, range(options.epoch_steps * 16)),
    batch_size=16,
    shuffle=True,
    num_workers=options.num_workers,
    persistent_workers=options.persistent_workers,
    prefetch_factor=options.prefetch_factor,
    pin_memory=options.pin_memory,
)
model = models.resnet.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=2)
optimizer = torch.optim.SGD(
    model.parameters(), lr=0.001, fused=options.fused, foreach=options.foreach
)

for epoch in range(10_000):
    for images, labels in loader:
        loss = F.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch} loss {loss.item():.3f}")
