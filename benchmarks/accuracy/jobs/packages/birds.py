"""timm: its model, loader, optimizer and saver, put together as its training script does."""

import timm
import torch
from decoded import Decoded
from options import read_options
from timm.data import create_dataset, create_loader
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from timm.utils import CheckpointSaver


def train_one_epoch(epoch, model, loader, optimizer, saver, recovery_interval):
    criterion = LabelSmoothingCrossEntropy()
    for index, (images, labels) in enumerate(loader):
        loss = criterion(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if (epoch * len(loader) + index + 1) % recovery_interval == 0:
            saver.save_recovery(epoch, batch_idx=index)


def main(options):
    model = timm.create_model("resnet10t", pretrained=False, num_classes=2)
    optimizer = create_optimizer_v2(
        model, "sgd", lr=0.001, fused=options.fused, foreach=options.foreach
    )
    photos = create_dataset("", f"{options.data}/{options.photos}/images", split="train")
    if options.cached:
        photos = Decoded(photos.reader.samples)
    loader = create_loader(
        photos,
        input_size=64,
        batch_size=16,
        is_training=True,
        auto_augment="rand-m9-mstd0.5",
        num_workers=options.num_workers,
        persistent_workers=options.persistent_workers,
        pin_memory=options.pin_memory,
        device=torch.device("cpu"),
    )
    saver = CheckpointSaver(model, optimizer, recovery_dir=".")
    for epoch in range(300):
        train_one_epoch(epoch, model, loader, optimizer, saver, options.recovery_interval)


main(read_options())
