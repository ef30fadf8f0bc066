"""A job's side of the NVML stand-in: real CPU layers that also queue time on the device."""

import ctypes

import torch

_library = ctypes.CDLL("libnvidia-ml.so.1")
launch = _library.sim_launch
launch.argtypes = [ctypes.c_double]


def create_context(memory=6 << 30):
    assert _library.sim_create_context(ctypes.c_uint64(memory)) == 0


class OnDevice:
    """A result whose `.cpu()` and `.item()` spin in C until the queue is empty, as CUDA's do."""

    def __init__(self, tensor):
        self.cpu = _waiting_for(lambda: tensor.detach())
        self.item = _waiting_for(tensor.item)


def _waiting_for(result):
    call = _library["sim_synchronize"]
    call.errcheck = lambda *_: result()
    return call


class Layer(torch.nn.Linear):
    """Queues `seconds` in forward and twice that in backward."""

    def __init__(self, width, seconds):
        super().__init__(width, width)
        self.seconds = seconds
        self.weight.register_hook(self.launch_backward)

    def launch_backward(self, _gradient):
        launch(2 * self.seconds)

    def forward(self, inputs):
        launch(self.seconds)
        return super().forward(inputs)
