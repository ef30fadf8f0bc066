"""Which framework the trainer has loaded, whether it opened a GPU, and how CUDA is set up."""

import re
from itertools import takewhile

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs, versions
from trainmon.schema.tick import Runtime

# Seen from outside a chroot, /dev has a prefix.
_GPU_DEVICE = re.compile(
    r"/dev/(nvidia(?P<minor>\d+)?(?P<context>-uvm)?\w*|dxg|kfd)( \(deleted\))?$"
)
_DEVICE_NAME = re.compile(r"\d{1,4}|(GPU|MIG)-[0-9A-Za-z/-]{1,64}")
_VISIBLE, _ORDER, _BLOCKING = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_LAUNCH_BLOCKING"
_OTHER_FRAMEWORKS = {"/jaxlib/": "JAX", "/libtensorflow": "TensorFlow"}
_REREAD_AFTER, _REREAD_AT_LAST = 10.0, 60.0
"""Reading `maps` takes the target's memory lock, and a real job has thousands of mappings."""


class RuntimeProbe:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._known: Runtime | None = None
        self._first = self._next = now()

    def read(self) -> Runtime:
        if self._known is None or (now() >= self._next and not self._known.gpu_context):
            self._known = self._look()
            age = now() - self._first
            self._next = now() + min(_REREAD_AT_LAST, max(age / 4, min(_REREAD_AFTER, age)))
        return self._known

    def _look(self) -> Runtime:
        variables = procfs.environment(self._pid, (_VISIBLE, _ORDER, _BLOCKING))
        visible = visible_devices(variables.get(_VISIBLE)) if variables else None
        hidden = None if variables is None else visible == ()
        files = procfs.mapped_files(self._pid)
        if files is None:
            return Runtime(torch=None, gpu_open=None, gpus_hidden=hidden)
        paths = {path for path, _ in files}
        devices = [found for path in paths if (found := _GPU_DEVICE.search(path))]
        others = (name for mark, name in _OTHER_FRAMEWORKS.items() if any(mark in p for p in paths))
        torch_version, cuda_version = versions.torch_versions(self._pid, paths)
        return Runtime(
            torch=any("libtorch" in path for path in paths),
            gpu_open=bool(devices),
            gpus_hidden=hidden,
            other_framework=next(others, None),
            launch_blocking=None if variables is None else variables.get(_BLOCKING) == "1",
            gpu_context=any(each["context"] for each in devices),
            gpu_minors=tuple(sorted({int(each["minor"]) for each in devices if each["minor"]})),
            visible_devices=visible,
            pci_order=bool(variables and variables.get(_ORDER) == "PCI_BUS_ID"),
            python_version=versions.python_version(paths),
            torch_version=torch_version,
            cuda_version=cuda_version,
        )


def visible_devices(variable: str | None) -> tuple[str, ...] | None:
    """CUDA's list ends at its first invalid entry, so "", "-1" and "none" all hide every GPU."""
    if variable is None:
        return None
    return tuple(takewhile(_DEVICE_NAME.fullmatch, map(str.strip, variable.split(","))))
