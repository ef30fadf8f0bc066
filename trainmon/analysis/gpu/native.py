"""What a native dump caught the training thread in."""

import re

from trainmon.analysis.stacks.code import Code
from trainmon.schema.report import NativeCheck
from trainmon.schema.tick import NativeDump

_WAITS = re.compile(
    r"cu(da)?(Stream|Device|Ctx|Event)Synchronize|cu(da)?Memcpy|_local_scalar_dense_cuda"
)
_TELLING = re.compile(r"cu(da)?Launch|at::native::")


def native_check(dump: NativeDump, thread: int | None, code: Code) -> NativeCheck:
    # Before Python 3.11, samples and dumps give a thread different ids. The first is the main one.
    first = min(dump.stacks, key=lambda each: (each.thread != thread, each.thread), default=None)
    if first is None:
        return NativeCheck(dump.seconds, None, None, None, dump.problem)
    site = code.site(first.stack)
    named = [call for call in reversed(first.calls) if not call.startswith("0x")]
    waits = [call for call in named if _WAITS.search(call)]
    call = next(iter(waits or list(filter(_TELLING.match, named)) or named), None)
    return NativeCheck(dump.seconds, code.location(site) if site else None, call, bool(waits), None)
