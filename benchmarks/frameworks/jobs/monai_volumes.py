"""MONAI's engines, smoothing each volume anew in each epoch, or validating too often."""

from pathlib import Path

import torch
from harness import next_request
from monai import transforms
from monai.data import CacheDataset, DataLoader
from monai.engines import SupervisedEvaluator, SupervisedTrainer
from monai.handlers import CheckpointLoader, CheckpointSaver, ValidationHandler
from monai.inferers import SlidingWindowInferer
from monai.losses import DiceLoss
from monai.networks.nets import UNet

request = next_request()
keys = "image", "label"
volumes = [{key: torch.rand(1, 48, 48, 48) for key in keys} for _ in range(80)]
steps = transforms.Compose(
    [
        transforms.GaussianSmoothd("image", sigma=4 if request.fault == "loading" else 2),
        transforms.RandSpatialCropd(keys, (32, 32, 32)),
    ]
)
loading = {
    name: request.settings.pop(name)
    for name in ("num_workers", "persistent_workers")
    if name in request.settings
}
is_cached = request.fault != "loading"
caching = {"cache_rate": 1.0} if is_cached else {"cache_rate": 0.1} | request.settings
data = CacheDataset(volumes, steps, progress=False, **caching)
net = UNet(3, 1, 1, channels=(8, 16, 32), strides=(2, 2))
windows = SlidingWindowInferer((32, 32, 32))
evaluator = SupervisedEvaluator("cpu", DataLoader(volumes[:10]), net, inferer=windows)
validating = {"interval": 15} | request.settings if is_cached else {"interval": 10**6}
handlers = [ValidationHandler(validator=evaluator, epoch_level=False, **validating)]
optimizer = torch.optim.Adam(net.parameters())
loader = DataLoader(data, batch_size=2, **loading)
trainer = SupervisedTrainer(
    "cpu", 5000, loader, net, optimizer, DiceLoss(), train_handlers=handlers
)
state = {"trainer": trainer, "net": net}
CheckpointSaver("out", state, save_interval=1).attach(trainer)
if request.resumes:
    CheckpointLoader(str(min(Path("out").glob("*.pt"))), state).attach(trainer)
trainer.run()
