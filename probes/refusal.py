"""Says why py-spy gave no stacks."""

import os

from trainmon.probes import procfs


def explain_failure(pid: int, errors: str) -> str:
    if "permission denied" in errors.lower() or "not permitted" in errors.lower():
        return _explain_refusal(pid)
    if "python version" in errors.lower() or "unsupported version" in errors.lower():
        return "py-spy finds no Python that it supports in this process."
    first_line = errors.strip().partition("\n")[0].removeprefix("Error: ")[:200]
    return f"py-spy failed: {first_line or 'it printed no profile'}."


def _explain_refusal(pid: int) -> str:
    scope = (procfs.read("/proc/sys/kernel/yama/ptrace_scope") or "0").strip()
    sudo = "Add --sudo, so that only the collector runs as root."
    if scope == "3":
        return "No permission to read stacks: kernel.yama.ptrace_scope is 3, which admits nobody."
    if os.geteuid() == 0:
        return (
            "No permission to read stacks: trainmon runs as root but lacks CAP_SYS_PTRACE. "
            "Start the container with --cap-add SYS_PTRACE."
        )
    if procfs.is_ours(pid) is False:
        return f"No permission to read stacks: the job belongs to another user. {sudo}"
    if scope != "0":
        return f"No permission to read stacks: kernel.yama.ptrace_scope is {scope}. {sudo}"
    return f"No permission to read stacks: the kernel refuses access to the job's memory. {sudo}"
