"""ultralytics, on a network of two layers and a few images."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import torch
from serving import serve
from ultralytics import YOLO, settings
from ultralytics.utils import USER_CONFIG_DIR, YAML

HEADS = {"detect": [[1], 1, "Detect", ["nc"]], "classify": [-1, 1, "Classify", ["nc"]]}
BACKBONE = [[-1, 1, "Conv", [8, 3, 4]], [-1, 1, "Conv", [8, 3, 2]]]
IMAGES = 4


def data_for(task):
    """Beside the runs' folders, since a checkpoint remembers the path."""
    root = Path.cwd().parent / task
    for index in range(0 if root.exists() else IMAGES):
        for part in ("train", "val"):
            folder = root / "images" / part if task == "detect" else root / part / str(index % 2)
            folder.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / f"{index}.png"), np.full((32, 32, 3), 50 * index, "uint8"))
            if task == "detect":
                (labels := root / "labels" / part).mkdir(parents=True, exist_ok=True)
                (labels / f"{index}.txt").write_text("0 0.5 0.5 0.5 0.5")
    if task != "detect":
        return root
    parts = {"train": "images/train", "val": "images/val"}
    YAML.save(root / "data.yaml", {"path": str(root), "names": ["box"], **parts})
    return root / "data.yaml"


def train(run):
    task = run.job["task"]
    YAML.save("tiny.yaml", {"nc": 2, "backbone": BACKBONE, "head": [HEADS[task]]})
    if run.saved:
        checkpoint = torch.load(run.resume_from, weights_only=False)
        checkpoint["train_args"] |= run.saved
        torch.save(checkpoint, run.resume_from)
    model = YOLO(run.resume_from or "tiny.yaml", task)

    def on_train_start(trainer):
        data, prepare = trainer.train_loader.dataset, trainer.preprocess_batch
        run.facts["num_workers"] = trainer.train_loader.num_workers
        run.facts["compiled"] = hasattr(trainer.model, "_orig_mod")
        run.facts["cached"] = data.cache == "ram" if task == "detect" else data.cache_ram

        def recording(batch):
            if task == "detect":
                rows = np.array([int(Path(each).stem) for each in batch["im_file"]])
            run.trains_on(trainer.epoch, rows if task == "detect" else batch["cls"])
            return prepare(batch)

        trainer.preprocess_batch = recording
        run.watched(next(trainer.model.parameters()))

    def on_model_save(trainer):
        if trainer.epoch == 0:
            run.checkpoint = shutil.copy(trainer.last, run.folder / "resume.pt")

    model.add_callback("on_train_start", on_train_start)
    model.add_callback("on_model_save", on_model_save)
    quick = {"epochs": 2, "imgsz": 32, "batch": 2, "plots": False, "amp": False, "device": "cpu"}
    fresh = {"data": str(data_for(task)), "project": str(run.folder), **quick}
    model.train(**({"resume": True} if run.resume_from else fresh), **run.arguments)


settings.update(sync=False, tensorboard=False, wandb=False)
(USER_CONFIG_DIR / "Arial.ttf").touch()  # Or it would download one.
serve(train)
