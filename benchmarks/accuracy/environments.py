"""The interpreters that the jobs run on."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.accuracy.case import REPOSITORY, Environment, Skipped

FOLDER = REPOSITORY / ".accuracy"
_FRAMEWORKS = (
    "torch==2.13.0",
    "accelerate",
    "lightning",
    "matplotlib",
    "pandas",
    "tensorboard",
    "tqdm",
    "transformers",
)
_PACKAGES = (
    "accelerate==1.16.0",
    "albumentations==2.0.8",
    "datasets==5.2.0",
    "diffusers==0.44.0",
    "fastai==2.8.12",
    "gymnasium==1.4.0",
    "hydra-core==1.3.8",
    "jsonargparse[signatures]==4.41.0",
    "keras==3.16.0",
    "lightning==2.6.6",
    "mmengine==0.10.7",
    "monai==1.6.2",
    "peft==0.22.0",
    "pytorch-ignite==0.5.5",
    "scipy==1.17.1",
    "sentence-transformers==6.3.0",
    "stable-baselines3==2.9.2",
    "tensorboard==2.22.0",
    "timm==1.0.32",
    "torch==2.14.1",
    "torch-geometric==2.8.1",
    "torchrl==0.15.0",
    "torchvision==0.29.1",
    "transformers==5.27.1",
    "trl==1.20.0",
    "tyro==1.0.17",
    "ultralytics==8.4.190",
)
_WITHOUT_DEPENDENCIES = {"packages": ("litgpt==0.5.13",)}
"""It asks for an older huggingface-hub than the others do, but trains with theirs."""
_PYTHON_VERSIONS = {"old-python": "3.9", "new-python": "3.14"}


def interpreter(environment: Environment) -> Path:
    if environment == "plain":
        return Path(sys.executable)
    python = FOLDER / environment / "bin" / "python"
    if not python.exists():
        raise Skipped(f"there is no {environment} environment")
    return python


def prefixes(python: Path) -> tuple[str, str]:
    """The folders of an interpreter's packages and of its standard library."""
    command = [python, "-c", "import sys; print(sys.prefix, sys.base_prefix, sep='\\n')"]
    packages, library = subprocess.check_output(command, text=True).splitlines()
    return packages, library


def create_missing() -> None:
    for name, requirements in (("frameworks", _FRAMEWORKS), ("packages", _PACKAGES)):
        folder = FOLDER / name
        install = [folder / "bin" / "pip", "install", "--quiet"]
        _create(
            folder,
            [sys.executable, "-m", "venv", folder],
            [*install, *requirements],
            *([*install, "--no-deps", each] for each in _WITHOUT_DEPENDENCIES.get(name, ())),
        )
    if shutil.which("micromamba"):
        for name, version in _PYTHON_VERSIONS.items():
            create = ["micromamba", "create", "--yes", "--quiet", "--prefix", FOLDER / name]
            packages = [f"python={version}", "pytorch-cpu", "numpy"]
            _create(FOLDER / name, [*create, "-c", "conda-forge", *packages])


def _create(folder: Path, *commands: list[str | Path]) -> None:
    if folder.exists():
        return
    print(f"Creating {folder}", file=sys.stderr)
    try:
        for command in commands:
            subprocess.run(command, check=True)
    except BaseException:
        # Half an environment would pass for a whole one next time.
        shutil.rmtree(folder, ignore_errors=True)
        raise
