"""What a native dump caught the training thread in."""

from trainmon.analysis.stacks.code import Code
from trainmon.schema.report import NativeCheck
from trainmon.schema.tick import NativeDump


def native_check(dump: NativeDump, thread: int | None, code: Code) -> NativeCheck:
    # Before Python 3.11, samples and dumps give a thread different ids. The first is the main one.
    first = min(dump.stacks, key=lambda each: (each.thread != thread, each.thread), default=None)
    if first is None:
        return NativeCheck(dump.seconds, None, None, None, dump.problem)
    site = code.site(first.stack)
    location = code.location(site) if site else None
    return NativeCheck(dump.seconds, location, first.call, first.waits_for_gpu, None)
