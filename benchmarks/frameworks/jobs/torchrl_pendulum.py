"""TorchRL's Trainer, calling a wide policy for two environments, or saving after each batch."""

import torch
from harness import next_request
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import GymEnv, SerialEnv
from torchrl.modules import MLP, ValueOperator
from torchrl.objectives import DDPGLoss
from torchrl.trainers import Trainer

request = next_request()
collects = request.fault == "collecting"
environments = {"num_workers": 2} | (request.settings if collects else {})
env = SerialEnv(create_env_fn=lambda: GymEnv("Pendulum-v1"), **environments)
net = nn.Sequential(MLP(3, 1, num_cells=[2048] * 3 if collects else [64]), nn.Tanh())
policy = TensorDictModule(net, ["observation"], ["action"])
loss = DDPGLoss(policy, ValueOperator(MLP(4, 1, num_cells=[64]), ["observation", "action"]))
saving = {}
if not collects:
    loss.register_buffer("table", torch.zeros(40_000_000))
    saving = {"save_trainer_file": "trainer.pt", "save_trainer_interval": 10} | request.settings
trainer = Trainer(
    collector=Collector(env, policy, frames_per_batch=64, total_frames=640_000),
    total_frames=640_000,
    frame_skip=1,
    optim_steps_per_batch=1 if collects else 30,
    loss_module=loss,
    optimizer=torch.optim.SGD(loss.parameters(), 1e-5),
    progress_bar=False,
    **saving,
)
trainer.register_op("batch_process", torch.flatten)
trainer.train()
