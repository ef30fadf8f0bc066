"""The catalogue. The jobs were written without sight of the rules, and are never tuned to them."""

from pathlib import Path

from benchmarks.accuracy.case import Case
from trainmon.demo.scenarios import JOBS_FOLDER as DEMO

JOBS = Path(__file__).resolve().parent / "jobs"
FIXED = ("--fixed",)
MB = 1 << 20

_LOADING = [
    Case(
        "slow_workers-blur",
        DEMO / "photos.py",
        {"slow_workers": ("photo.filter(",)},
        batch_size=2,
        num_workers=1,
        epoch_steps=25_000,
    ),
    Case(
        "slow_storage-small-files",
        DEMO / "video.py",
        {"slow_storage": ('open(path, "rb")', "pickle.load(")},
        batch_size=32,
        num_workers=1,
        epoch_steps=3125,
        phases={"torch:Tensor.__truediv__": "forward"},
    ),
    Case(
        "loader_in_main-spectrograms",
        DEMO / "audio.py",
        {"loader_in_main": ("np.fft.rfft(",)},
        batch_size=16,
        num_workers=0,
        epoch_steps=12_500,
    ),
    Case(
        "worker_restart-init",
        JOBS / "few_shot.py",
        {"worker_restart": ("in enumerate(episodes)",)},
        batch_size=8,
        num_workers=2,
        epoch_steps=40,
    ),
    Case(
        "uneven_workers-long-items",
        JOBS / "birdsong.py",
        {"uneven_workers": ("np.convolve(",)},
        batch_size=8,
        num_workers=3,
        epoch_steps=6000,
    ),
    Case(
        "batch_transfer-tiny-tensors",
        JOBS / "molecules.py",
        {"batch_transfer": ("in enumerate(loader)",)},
        batch_size=48,
        num_workers=1,
        epoch_steps=2000,
    ),
]

_RESOURCES = [
    Case(
        "cpu_limited-affinity",
        DEMO / "graphs.py",
        {"cpu_limited": ()},
        batch_size=1,
        num_workers=1,
        epoch_steps=100_000,
    ),
    Case(
        "oversubscription-torch",
        JOBS / "forecaster.py",
        {"oversubscription": ()},
        batch_size=16,
        num_workers=0,
        epoch_steps=400,
    ),
    Case(
        "memory_pressure-leak",
        JOBS / "contrastive.py",
        {"memory_pressure": ()},
        batch_size=256,
        num_workers=0,
        epoch_steps=100,
        phases={"info_nce": "forward"},
        memory_headroom=1200 * MB,
    ),
    Case(
        "memory_pressure-full",
        JOBS / "satellite.py",
        {"memory_pressure": ()},
        batch_size=4,
        num_workers=0,
        epoch_steps=2500,
        memory_headroom=60 * MB,
    ),
]

_TRAINER = [
    Case(
        "host_bound-matching",
        DEMO / "detector.py",
        {"host_bound": ("for other in range(", "if scores[", "partners[image][token] = other")},
        phases={"matching_loss": "forward"},
    ),
    Case(
        "checkpoint-torch-save",
        JOBS / "recommender.py",
        {"checkpoint": ("torch.save(",)},
        batch_size=32,
        num_workers=0,
        epoch_steps=2000,
    ),
    Case(
        "validation-function",
        JOBS / "segmenter.py",
        {"validation": ("def evaluate(",)},
        batch_size=8,
        num_workers=0,
        epoch_steps=300,
        phases={"evaluate": "validation"},
    ),
    Case(
        "gc-every-step",
        JOBS / "autoencoder.py",
        {"gc": ("gc.collect()",)},
        batch_size=128,
        num_workers=0,
        epoch_steps=100,
    ),
    Case(
        "gil_contention-scorer",
        JOBS / "translator.py",
        {"gil_contention": ("for j, target in", "row.append(")},
        batch_size=4,
        num_workers=0,
        epoch_steps=1000,
    ),
    Case(
        "recompile-shapes",
        JOBS / "tagger.py",
        {"recompile": ("loss = compiled_loss(",)},
        phases={"compiled_loss": "forward"},
        compiles=True,
    ),
    Case("debug_mode-anomaly", JOBS / "flow.py", {"debug_mode": ()}),
]

_HANGS = [
    Case(
        "loader_hang-forked-lock",
        JOBS / "captions.py",
        {"loader_hang": ("with self.lock:",)},
        batch_size=16,
        num_workers=2,
        epoch_steps=40,
    ),
    Case("blocked-file-lock", JOBS / "sweep_trial.py", {"blocked": ("fcntl.flock(",)}),
]

_TWO_FAULTS = []

_HEALTHY = [
    Case(
        "healthy-small-photos",
        DEMO / "photos.py",
        arguments=FIXED,
        batch_size=2,
        num_workers=1,
        epoch_steps=25_000,
    ),
    Case(
        "healthy-busy-worker",
        DEMO / "audio.py",
        arguments=FIXED,
        batch_size=16,
        num_workers=1,
        epoch_steps=12_500,
    ),
    Case(
        "healthy-native-compute",
        DEMO / "detector.py",
        arguments=FIXED,
        phases={"matching_loss": "forward"},
    ),
]

CASES = [*_LOADING, *_RESOURCES, *_TRAINER, *_HANGS, *_TWO_FAULTS, *_HEALTHY]
