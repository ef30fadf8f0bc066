"""Says why a job's stacks cannot be read, and what the narrowest fix is."""

import os
import shlex
import socket
from typing import NamedTuple

from trainmon.probes.guard import Denied, Unavailable
from trainmon.probes.linux import procfs, versions
from trainmon.probes.linux.mounts import parse_mounts
from trainmon.probes.masking.patterns import printable
from trainmon.pythons import install_command, this_python

_SYS_PTRACE = 1 << 19
_NO_PERMISSION = "No permission to read stacks:"
_PRIVILEGED = "trainmon attach --via 'docker exec -i --privileged CONTAINER'"
_IN_APPTAINER = ("APPTAINER_CONTAINER", "SINGULARITY_CONTAINER")


class Refusal(NamedTuple):
    cause: str
    command: str | None = None

    def __str__(self) -> str:
        return f"{self.cause} Run: {self.command}" if self.command else self.cause


def failure(pid: int, errors: str) -> Unavailable:
    kind = Denied if _lacks_permission(errors) else Unavailable
    return kind(str(explain_failure(pid, errors)))


def explain_failure(pid: int, errors: str) -> Refusal:
    if _lacks_permission(errors):
        return _without_permission(pid)
    if "python version" in errors.lower() or "unsupported version" in errors.lower():
        mapped = {path for path, _ in procfs.mapped_files(pid) or ()}
        return _unsupported(versions.python_version(mapped))
    first_line = errors.strip().partition("\n")[0].removeprefix("Error: ")[:200]
    return Refusal(f"py-spy failed: {first_line.rstrip('.') or 'it printed no profile'}.")


def yama_scope() -> int:
    scope = (procfs.read("/proc/sys/kernel/yama/ptrace_scope") or "").strip()
    return int(scope) if scope.isdigit() else 0


def may_trace(capabilities: str = "CapEff") -> bool:
    """With `CapBnd`: whether even root could, here."""
    mask = (procfs.fields("/proc/self/status") or {}).get(capabilities)
    if mask is None:
        return capabilities == "CapBnd" or os.geteuid() == 0
    return bool(int(mask, 16) & _SYS_PTRACE)


def hides_processes() -> bool:
    mounts = parse_mounts(procfs.read("/proc/self/mountinfo") or "")
    options = next((each.options for each in reversed(mounts) if each.path == "/proc"), "")
    return "hidepid=" in options and not may_trace()


def hidden(pid: int) -> Refusal | None:
    """For a PID that /proc does not show."""
    try:
        os.getpgid(pid)
    except (OSError, OverflowError):
        return None
    if not (pid and hides_processes()):
        return None
    cause = f"Process {pid} is hidden from you: /proc is mounted with hidepid."
    return Refusal(cause, _with_sudo(pid))


def _lacks_permission(errors: str) -> bool:
    return "permission denied" in errors.lower() or "not permitted" in errors.lower()


def _unsupported(version: str | None) -> Refusal:
    if version is None:
        return Refusal("py-spy finds no CPython in this process.")
    if version.endswith("t"):
        return Refusal(f"The job runs free-threaded Python {version}, which py-spy cannot read.")
    upgrade = install_command(this_python(), ["py-spy"], upgrade=True)
    return Refusal(f"The job runs Python {version}, which this py-spy cannot read.", upgrade)


def _without_permission(pid: int) -> Refusal:
    scope = yama_scope()
    if scope == 3:
        cause = "kernel.yama.ptrace_scope is 3, which admits nobody until a reboot."
        return Refusal(f"{_NO_PERMISSION} {cause}")
    cause = _cause(pid, scope)
    if any(map(os.environ.get, _IN_APPTAINER)):
        return _from_apptainer()
    if not may_trace("CapBnd") or (os.geteuid() == 0 and not may_trace()):
        if _in_a_pod():
            return _from_a_pod(pid, cause)
        return Refusal(
            f"{_NO_PERMISSION} {cause}, and this container lacks CAP_SYS_PTRACE. Next time start "
            "it with --cap-add SYS_PTRACE. Until then, go to its host.",
            _PRIVILEGED,
        )
    if may_trace():
        return Refusal(f"{_NO_PERMISSION} {_despite_the_capability(pid)}")
    return Refusal(f"{_NO_PERMISSION} {cause}.", _with_sudo(pid))


def _from_apptainer() -> Refusal:
    """Each shell has a user namespace of its own, or else no way to gain rights."""
    cause = (
        f"{_NO_PERMISSION} trainmon runs inside Apptainer, from where it cannot read the job. "
        "Leave the container, and attach from the host."
    )
    return Refusal(cause, "trainmon attach")  # The host may know the job by another PID.


def _in_a_pod() -> bool:
    groups = procfs.read("/proc/self/cgroup") or ""
    return "KUBERNETES_SERVICE_HOST" in os.environ or "kubepods" in groups


def _from_a_pod(pid: int, cause: str) -> Refusal:
    pod = shlex.quote(printable(socket.gethostname()))
    return Refusal(
        f"{_NO_PERMISSION} {cause}, and this pod lacks CAP_SYS_PTRACE. A debug container gets it "
        "without a restart. Its IMAGE needs trainmon, and must run as root.",
        f"kubectl debug -it {pod} --profile=general --target=CONTAINER --image=IMAGE -- "
        f"trainmon attach {pid}",
    )


def _cause(pid: int, scope: int) -> str:
    if procfs.is_ours(pid) is False:
        return "the job belongs to another user"
    if procfs.link(f"/proc/{pid}/exe") is None:
        return "the job has more rights than trainmon, or forbids dumps"
    if scope:
        return f"kernel.yama.ptrace_scope is {scope}"
    return "seccomp or a security module refuses access to the job's memory"


def _despite_the_capability(pid: int) -> str:
    if procfs.link(f"/proc/{pid}/ns/user") != procfs.link("/proc/self/ns/user"):
        return "the job is in another user namespace. Attach from its host, or from within it."
    return "seccomp or a security module refuses access to the job's memory, even to root."


def _with_sudo(pid: int) -> str:
    return f"trainmon attach {pid} --sudo"
