"""A real Jupyter kernel."""

import contextlib

from jupyter_client import KernelManager

from trainmon.demo.launch import job_environment

_PATIENCE = 90


class Kernel:
    def __init__(self, pid, client):
        self.pid, self._client = pid, client

    def start(self, cell):
        """It runs once those before it have."""
        return self._client.execute(cell)

    def output(self, cell):
        """Runs the cell, and yields what it prints as that comes."""
        request = self.start(cell)
        while True:
            message = self._client.get_iopub_msg(timeout=_PATIENCE)
            content = message["content"]
            if message["parent_header"].get("msg_id") == request:
                assert message["msg_type"] != "error", content
                if content.get("execution_state") == "idle":
                    return
                yield content.get("text", "")


@contextlib.contextmanager
def kernel_in(folder):
    manager = KernelManager(transport="ipc", ip=str(folder / "k"))
    manager.connection_file = str(folder / "kernel.json")
    manager.start_kernel(cwd=folder, env={**job_environment(gpus=False), "IPYTHONDIR": str(folder)})
    with contextlib.ExitStack() as stack:
        stack.callback(manager.shutdown_kernel, now=True)
        client = manager.client()
        client.start_channels()
        stack.callback(client.stop_channels)
        client.wait_for_ready(_PATIENCE)
        yield Kernel(manager.provisioner.pid, client)
