"""Puts a demo's model on the GPU, where there is one."""

import time

import torch
from torch import nn

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
WORKERS = 4 if ON_GPU else 1
_WIDTH, _TRIAL_ROWS, _FORWARD_SECONDS = 4096, 2048, 0.012


class Ballast(nn.Module):
    """The models are sized for a CPU. This gives a step the GPU time of a real one, on any card."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(_WIDTH, _WIDTH, device=DEVICE)
        self.inputs = torch.rand(_TRIAL_ROWS, _WIDTH, device=DEVICE)
        seconds = min(self._time_forward() for _ in range(5))
        rows = max(1, int(_TRIAL_ROWS * _FORWARD_SECONDS / seconds))
        self.inputs = torch.rand(rows, _WIDTH, device=DEVICE)

    def forward(self, outputs: torch.Tensor) -> torch.Tensor:
        weightless: torch.Tensor = 0 * self.layer(self.inputs).mean()
        return outputs + weightless

    def _time_forward(self) -> float:
        began = time.perf_counter()
        self.layer(self.inputs).sum().item()
        return time.perf_counter() - began


def placed(model: nn.Module) -> nn.Module:
    return nn.Sequential(model.to(DEVICE), Ballast()) if ON_GPU else model
