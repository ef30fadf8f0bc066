"""A job's side of the NVML stand-in: real CPU layers that also queue time on a device."""

import ctypes
import functools
import os

import torch

# As NVML numbers them; 8 and 9 are the MIG instances.
DEVICES = [int(each) for each in os.environ.get("SIM_DEVICES", "0").split(",")]

_library = ctypes.CDLL("libnvidia-ml.so.1")
_library.sim_allocate.argtypes = [ctypes.c_int, ctypes.c_uint64]
_library.sim_launch.argtypes = _library.sim_copy.argtypes = [ctypes.c_int, ctypes.c_double]
_library.sim_copy_pageable.argtypes = _library.sim_copy.argtypes
_library.sim_exchange.argtypes = [ctypes.c_uint, ctypes.c_double, *[ctypes.py_object] * 3]
_library.sim_all_reduce.argtypes = [*[ctypes.c_int] * 3, ctypes.c_double]
launch, raise_xid = _library.sim_launch, functools.partial(_library.sim_raise_xid, DEVICES[0])
start_cuda, hide = _library.sim_init, functools.partial(_library.sim_hide, DEVICES[0])


def allocate(memory=6 << 30):
    for device in DEVICES:
        assert _library.sim_allocate(device, memory) == 0


def broadcasting(size):
    """A C function that sends `size` bytes to every device, and ignores its three arguments."""
    return functools.partial(_library.sim_exchange, sum(1 << each for each in DEVICES), size)


class OnDevice:
    """A result whose `.cpu()` and `.item()` spin in C until the queue is empty, as CUDA's do."""

    def __init__(self, tensor):
        self.cpu = _waiting_for(lambda: tensor.detach())
        self.item = _waiting_for(tensor.item)


class OnHost:
    """A batch of `size` bytes, whose `.cuda()` spins in C for as long as the link needs."""

    def __init__(self, size, pinned=True):
        copy = _library.sim_copy if pinned else _library.sim_copy_pageable
        self.cuda = functools.partial(copy, DEVICES[0], size)


class Movable:
    """A batch whose `.to()` spins in C until the queue is empty, as a blocking copy does."""

    def __init__(self, tensor):
        self.to = _waiting_for(lambda: tensor)
        self.to.argtypes = [ctypes.py_object]


class AllReduce:
    """Over `cards` in a row. Its wait lands on `.item()`, which spins in C."""

    def __init__(self, cards, seconds, first=0):
        self.item = functools.partial(_library.sim_all_reduce, DEVICES[0], first, cards, seconds)


def _waiting_for(result):
    call = _library["sim_synchronize"]
    call.errcheck = lambda *_: result()
    return call


class Layer(torch.nn.Linear):
    """Queues `seconds` on each of `devices` in forward, and twice that in backward."""

    def __init__(self, width, seconds, devices=DEVICES[:1]):
        super().__init__(width, width)
        self.seconds, self.devices = seconds, devices
        self.weight.register_hook(self.launch_backward)

    def launch_backward(self, _gradient):
        for device in self.devices:
            launch(device, 2 * self.seconds)

    def forward(self, inputs):
        for device in self.devices:
            launch(device, self.seconds)
        return super().forward(inputs)
