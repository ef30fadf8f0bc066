"""Carries trainmon's dependencies to a host without a network. `make gpu-wheels` runs this."""

import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FOLDER = REPOSITORY / ".wheels"
_REQUIREMENTS = FOLDER / "requirements.txt"
_PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
_PLATFORMS = ("manylinux_2_28", "manylinux_2_17", "manylinux2014", "manylinux2010", "manylinux1")
_PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def download(machine: str) -> None:
    import tomllib  # The host that installs them may have Python 3.10, which lacks it.

    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    FOLDER.mkdir(exist_ok=True)
    _REQUIREMENTS.write_text("\n".join(project["dependencies"]) + "\n")
    options = ["--only-binary=:all:", f"--dest={FOLDER}", f"--requirement={_REQUIREMENTS}"]
    options += [f"--platform={each}_{machine}" for each in _PLATFORMS]
    for python in _PYTHONS:
        subprocess.run([*_PIP, "download", f"--python-version={python}", *options], check=True)
    print(f"Copy {FOLDER.name}/ to the GPU host with the checkout.")


def environment(target: Path) -> dict[str, str]:
    """Installs any wheels into `target`, so that Python's own packages stay as they are."""
    variables = dict(os.environ, PIP_ROOT_USER_ACTION="ignore")
    if _REQUIREMENTS.exists():
        source = ["--no-index", f"--find-links={FOLDER}", f"--requirement={_REQUIREMENTS}"]
        options = [f"--target={target}", "--no-compile", "--no-cache-dir", "--no-warn-conflicts"]
        if subprocess.run([*_PIP, "install", *source, *options], env=variables).returncode:
            sys.exit(f"{FOLDER.name}/ does not fit this host. Run `make gpu-wheels` again.")
        for name, folder in (("PYTHONPATH", target), ("PATH", target / "bin")):
            variables[name] = os.pathsep.join(filter(None, (str(folder), variables.get(name))))
    return variables


if __name__ == "__main__":
    download(sys.argv[1])
