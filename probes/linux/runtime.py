"""Which framework the trainer has loaded, and which GPUs it has opened."""

from trainmon.probes.clock import now
from trainmon.probes.gpu.cuda import read_setup
from trainmon.probes.gpu.meanings import Selection
from trainmon.probes.linux import procfs, versions
from trainmon.schema.tick import Runtime

_OTHER_FRAMEWORKS = {"/jaxlib/": "JAX", "/libtensorflow": "TensorFlow"}
_REREAD_AFTER, _REREAD_AT_LAST = 10.0, 60.0
"""Reading `maps` takes the target's memory lock, and a real job has thousands of mappings."""


class RuntimeProbe:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._known: Runtime | None = None
        self.selection = Selection()
        self._first = self._next = now()

    def read(self) -> Runtime:
        if self._known is None or (now() >= self._next and not self._known.gpu_context):
            self._known = self._look()
            age = now() - self._first
            self._next = now() + min(_REREAD_AT_LAST, max(age / 4, min(_REREAD_AFTER, age)))
        return self._known

    def _look(self) -> Runtime:
        files = procfs.mapped_files(self._pid)
        paths = {path for path, _ in files or ()}
        gpu = read_setup(self._pid, paths)
        if files is None:
            return Runtime(torch=None, gpu_open=None, gpus_hidden=gpu.hidden)
        self.selection = gpu.selection
        others = (name for mark, name in _OTHER_FRAMEWORKS.items() if any(mark in p for p in paths))
        torch_version, cuda_version = versions.torch_versions(self._pid, paths)
        return Runtime(
            torch=any("libtorch" in path for path in paths),
            gpu_open=gpu.opened,
            gpus_hidden=gpu.hidden,
            other_framework=next(others, None),
            launch_blocking=gpu.launch_blocking,
            gpu_context=gpu.context,
            python_version=versions.python_version(paths),
            torch_version=torch_version,
            cuda_version=cuda_version,
        )
