"""ultralytics: a detector or a classifier, from its description alone."""

import os
from pathlib import Path

import torch
from options import read_options
from ultralytics import YOLO, settings
from ultralytics.models import yolo  # noqa: F401 (ahead of the options, as it is slow)
from ultralytics.utils import USER_CONFIG_DIR

options = read_options()
settings.update(sync=False, tensorboard=False, wandb=False)
(USER_CONFIG_DIR / "Arial.ttf").touch()  # It would be downloaded otherwise.

folder = f"{options.data}/{options.photos}"
if options.task == "detect":
    model, data = YOLO("yolov8n.yaml"), "things.yaml"
    Path(data).write_text(f"path: {folder}\ntrain: images/train\nval: images/val\nnames: [a, b]\n")
else:
    model, data = YOLO("yolov8n-cls.yaml"), f"{folder}/images"


def configure(trainer):
    torch.set_num_threads(options.threads)
    if options.as_on_a_gpu:
        # On a CPU, ultralytics sets `workers` to 0 whatever it is given.
        trainer.args.workers = options.workers


model.add_callback("on_pretrain_routine_start", configure)
model.train(
    data=data,
    epochs=100,
    imgsz=96,
    batch=8,
    workers=options.workers,
    cache=options.cache,
    fraction=options.fraction,
    device="cpu",
    optimizer="SGD",
    pretrained=False,
    amp=False,
    plots=False,
    project=os.getcwd(),
)
