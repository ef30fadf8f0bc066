"""Whose code a file is, judged from its path alone."""

import re
from functools import lru_cache
from typing import Literal

Origin = Literal["user", "library", "torch", "python"]

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.*)")
_EGG = re.compile(r"^[^/]+\.egg/")
_FROZEN = re.compile(r"<frozen ([\w.]+)>")
_STANDARD_LIBRARY = re.compile(r"/lib(?:64)?/python\d\.\d+t?/")
_GENERATED = re.compile(r"/torchinductor_[^/]*/|^<eval_with_key>")
_GENERATED_BY_A_LIBRARY = re.compile(
    r"/\.cache/(?:torch\w*|triton)/|/\.triton/|/huggingface/modules/"
    r"|/__autograph_generated_|/_remote_module_non_scriptable"
    r"|/\w+(?:\.\w+){2,}_\w{8}\.py$"  # A temporary file that is named after a module.
)
_CONSOLE_SCRIPT = re.compile(r"/bin/[^/.]+$")
_TYPED_IN = ("<ipython-input-", "<stdin>", "<python-input-")
_CELL = re.compile(r"Cell In\[(\d{1,9})\]")


def cell_name(number: int) -> str:
    """What stands for the file of a notebook's cell, as in IPython's tracebacks."""
    return f"Cell In[{number}]"


def cell_number(file: str) -> int | None:
    return int(cell[1]) if (cell := _CELL.fullmatch(file)) else None


def is_own(file: str, code_root: str | None) -> bool:
    if code_root is not None and file.startswith("/"):
        return file.startswith(code_root.rstrip("/") + "/")
    return origin_of(file) == "user"


@lru_cache(maxsize=4096)
def import_path(file: str) -> str | None:
    """An installed file's path from the folder that it is imported from."""
    if installed := _INSTALLED.match(file):
        return _EGG.sub("", installed[1])
    if frozen := _FROZEN.fullmatch(file):
        return f"{frozen[1].replace('.', '/')}.py"
    return file[standard.end() :] if (standard := _STANDARD_LIBRARY.search(file)) else None


def package_of(file: str) -> str:
    installed = _INSTALLED.match(file)
    if installed:
        return installed[1].partition("/")[0].removesuffix(".py")
    return "other" if origin_of(file) == "user" else origin_of(file)


@lru_cache(maxsize=4096)
def origin_of(file: str) -> Origin:
    if installed := _INSTALLED.match(file):
        return "torch" if installed[1].startswith("torch/") else "library"
    if _GENERATED.search(file):
        return "torch"
    if _GENERATED_BY_A_LIBRARY.search(file) and not _STANDARD_LIBRARY.search(file):
        return "library"
    if file.startswith("<"):
        return "user" if file.startswith(_TYPED_IN) else "python"
    if _STANDARD_LIBRARY.search(file) or _CONSOLE_SCRIPT.search(file):
        return "python"
    return "user"
