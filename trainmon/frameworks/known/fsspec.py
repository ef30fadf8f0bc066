"""fsspec, whose remote file systems read on a thread of their own."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="fsspec",
    awaits_storage=(Pattern("fsspec/asyn.py", "sync"),),
)
