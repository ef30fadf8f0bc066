"""Which framework the trainer has loaded, whether it opened a GPU, and how CUDA is set up."""

from trainmon.probes import procfs
from trainmon.probes.clock import now
from trainmon.records.tick import Runtime

_GPU_DEVICES = ("/dev/nvidia", "/dev/dxg", "/dev/kfd")
_VISIBLE, _BLOCKING = "CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING"
_OTHER_FRAMEWORKS = {"/jaxlib/": "JAX", "/libtensorflow": "TensorFlow"}
_REREAD_AFTER = 10.0
"""Reading `maps` takes the target's memory lock, and a real job has thousands of mappings."""


class RuntimeProbe:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._known: Runtime | None = None
        self._first = self._next = now()

    def read(self) -> Runtime:
        if self._known is None or (now() >= self._next and not self._known.gpu_open):
            self._known = self._look()
            self._next = now() + min(_REREAD_AFTER, now() - self._first)
        return self._known

    def _look(self) -> Runtime:
        variables = procfs.environment(self._pid, (_VISIBLE, _BLOCKING))
        hidden = None if variables is None else hides_all(variables.get(_VISIBLE))
        files = procfs.mapped_files(self._pid)
        if files is None:
            return Runtime(torch=None, gpu_open=None, gpus_hidden=hidden)
        others = (
            name
            for mark, name in _OTHER_FRAMEWORKS.items()
            if any(mark in path for path, _ in files)
        )
        return Runtime(
            torch=any("libtorch" in path for path, _ in files),
            gpu_open=any(path.startswith(_GPU_DEVICES) for path, _ in files),
            gpus_hidden=hidden,
            other_framework=next(others, None),
            launch_blocking=None if variables is None else variables.get(_BLOCKING) == "1",
        )


def hides_all(visible_devices: str | None) -> bool:
    """CUDA's list ends at its first invalid entry, so "", "-1" and "none" all hide every GPU."""
    if visible_devices is None:
        return False
    first = visible_devices.split(",")[0].strip()
    return not (first.isdigit() or first.startswith(("GPU-", "MIG-")))
