"""Triton and the CuTe DSL, which compile and tune a kernel at its first call with each key."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="kernel compilers",
    phases={
        "compile": (
            Pattern("triton/compiler/compiler.py", "compile"),
            Pattern("triton/runtime/jit.py", "_do_compile"),
            Pattern("triton/runtime/autotuner.py", "_bench"),
            Pattern(("nvidia_cutlass_dsl/", "cutlass/base_dsl/"), "_?compile|generate_mlir"),
        )
    },
)
