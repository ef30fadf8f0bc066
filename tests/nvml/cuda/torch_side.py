"""Gives torch the simulated CUDA device, in a build with or without CUDA. Run it once in a job.

It replaces the bindings beneath `torch.cuda`, so the frames above them stay torch's own.
"""

import collections
import ctypes
import functools
import os
import types

import torch

_library = ctypes.CDLL(os.environ["SIM_CUDA"])
_library.is_forked.restype = ctypes.c_bool
_library.synchronize.restype = None
_library.install_runtime()

_MEMORY = 40 << 30
_PROPERTIES = types.SimpleNamespace(
    name="Simulated GPU", major=8, minor=0, total_memory=_MEMORY, multi_processor_count=108
)


class Stream(torch.Stream):
    def __new__(cls, device=None, priority=0, **identity):
        return super().__new__(cls, **(identity or {"device": "cuda"}))


class Event(torch.Event):
    def __new__(cls, enable_timing=False, blocking=False, interprocess=False):
        return super().__new__(cls, device="cuda", enable_timing=enable_timing)


def _native(name, library=_library):
    """It adds no Python frame. The compiler's tables need it hashable."""
    return functools.partial(getattr(library, name))


def _stream_of(card):
    return 0, card, int(torch._C._autograd.DeviceType.CUDA)


def _nothing(*_, **__):
    return None


def _left_on_the_host(storage, location):
    return storage if location.startswith("cuda") else None


vars(torch._C).update(
    # With the GIL, since operators that were defined in Python are replaced too.
    _cuda_init=_native("install_kernels", ctypes.PyDLL(os.environ["SIM_CUDA"])),
    _cuda_getDeviceCount=_native("get_device_count"),
    _cuda_getDevice=_native("get_device"),
    _cuda_setDevice=_native("exchange_device"),
    _cuda_synchronize=_native("synchronize"),
    _cuda_getCurrentStream=_stream_of,
    _cuda_getDefaultStream=_stream_of,
    _cuda_getCurrentRawStream=_nothing,
    _cuda_setStream=_nothing,
    _cuda_emptyCache=_nothing,
    _cuda_resetPeakMemoryStats=_nothing,
    _cuda_getArchFlags=_nothing,
)
vars(torch.cuda).update(
    Stream=Stream,
    Event=Event,
    default_generators=(torch.Generator(),) * _library.get_device_count(),
    is_bf16_supported=lambda *_, **__: True,
    mem_get_info=lambda *_: (_MEMORY, _MEMORY),
    _cudart=object(),
    _device_count_nvml=_native("get_device_count"),
    _exchange_device=_native("exchange_device"),
    _maybe_exchange_device=_native("exchange_device"),
    _get_device_properties=lambda _: _PROPERTIES,
    _is_in_bad_fork=_native("is_forked"),
    _queued_calls=[],
)
torch.cuda.graphs._cuda_isCurrentStreamCapturing = bool
torch.cuda.memory_stats = lambda *_, **__: collections.defaultdict(int)
torch.cuda.memory.memory_stats = torch.cuda.memory_stats
torch.backends.cudnn.is_acceptable = lambda _: False
torch.serialization.register_package(0, _nothing, _left_on_the_host)
