"""Keeps the Python variables of the job's shell from applying to trainmon.

This runs before the path is safe, so it imports only what every Python has loaded at its start.
"""

import os
import sys

from trainmon.launch.bare import original_environment

_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def restart_without_variables() -> None:
    """Sheds their settings, and whatever the job's `sitecustomize` has started or patched."""
    needs_them = "PYTHONHOME" in os.environ or _OWN_FOLDER in _python_path()
    has_any = any(name.startswith("PYTHON") for name in os.environ)
    if has_any and not (needs_them or sys.flags.ignore_environment):
        flags = "-E" + "s" * sys.flags.no_user_site + "B" * sys.flags.dont_write_bytecode
        arguments = [sys.executable, flags, *sys.orig_argv[1:]]
        os.execve(sys.executable, arguments, original_environment())


def put_own_modules_first() -> None:
    """PYTHONPATH comes last, and does not go, since a cluster's modules may supply a dependency."""
    site = sys.modules.get("site")
    installed = [*site.getsitepackages(), site.USER_SITE] if site else []
    library = os.path.dirname(os.__file__)
    standard = [p for p in sys.path if p == library or os.path.basename(p) == "lib-dynload"]
    ours = {_OWN_FOLDER, *standard, *installed}
    last = [folder for folder in _python_path() if folder not in ours]
    started_by_m = getattr(sys.modules["__main__"], "__spec__", None) is not None
    foreign = {*last, *(sys.path[:1] if started_by_m else ())} - ours
    own = [_OWN_FOLDER] if _OWN_FOLDER in _python_path() else []
    kept = [folder for folder in sys.path if folder not in foreign]
    sys.path[:] = dict.fromkeys([*standard, *own, *kept, *last])
    _forget_modules_from(foreign)


def _python_path() -> list[str]:
    path = "" if sys.flags.isolated else os.environ.get("PYTHONPATH")
    return [os.path.abspath(folder) for folder in path.split(os.pathsep)] if path else []


def _forget_modules_from(folders: set[str]) -> None:
    starts = tuple(os.path.join(folder, "") for folder in folders)
    for name, module in list(sys.modules.items()) if folders else ():
        file = getattr(module, "__file__", None) or ""
        if file.startswith(tuple(start + name.partition(".")[0] for start in starts)):
            del sys.modules[name]
