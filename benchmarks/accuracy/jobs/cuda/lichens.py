"""timm's model and loader, with its prefetcher and torch's pinning thread."""

import timm
import torch
from PIL import Image
from sizing import shrunk
from timm.data import create_loader
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2


class Lichens(torch.utils.data.Dataset):
    def __init__(self):
        self.photo = Image.effect_noise((160, 120), 40).convert("RGB")
        self.transform = None

    def __len__(self):
        return 640_000

    def __getitem__(self, index):
        return self.transform(self.photo), index % 10


model = timm.create_model("resnet18", num_classes=10, channels=(shrunk(1024),) * 4).cuda()
optimizer = create_optimizer_v2(model, "sgd", lr=1e-3)
criterion = LabelSmoothingCrossEntropy()
loader = create_loader(
    Lichens(), 96, 32, is_training=True, use_prefetcher=True, num_workers=2, pin_memory=True
)
for index, (images, labels) in enumerate(loader):
    loss = criterion(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if index % 50 == 0:
        print(index, loss.item())
