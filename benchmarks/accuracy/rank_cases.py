"""Jobs of several ranks over gloo. They were written without sight of the rules."""

from pathlib import Path

from benchmarks.accuracy.case import Case

JOBS = Path(__file__).resolve().parent / "jobs" / "ranks"


def _case(name, script, *markers, loader=(None, None, None), ranks=2, **more) -> Case:
    """The name begins with the planted kind. `loader` is the batch size, workers and length."""
    kind = name.partition("-")[0]
    settings = dict(zip(("batch_size", "num_workers", "epoch_steps"), loader, strict=True))
    faults = {} if kind == "healthy" else {kind: markers}
    return Case(f"ranks-{name}", JOBS / script, faults, ranks=ranks, **settings, **more)


_FIXED = {"arguments": ("--fixed",)}
_SPAWNED = {"ranks": 3, "starts_its_ranks": True}

RANKS = [
    _case("straggler-slow-shard", "hydrophones.py", "np.sinc(", odd_rank=1, loader=(16, 0, 12)),
    _case(
        "straggler-metrics-on-rank-0",
        "signatures.py",
        *("torch.cdist(", "history.append(self.recall())"),
        odd_rank=0,
    ),
    _case("straggler-fsdp-larger-inputs", "lidar.py", odd_rank=1),
    _case("straggler-spawned", "hedging.py", "gc.collect()", odd_rank=2, **_SPAWNED),
    _case("comm_bound-huge-gradient", "playlists.py", "loss.backward()", loader=(64, 0, 50)),
    _case("comm_bound-many-collectives", "textures.py", "dist.all_reduce(code_total)"),
    _case(
        "rank_desync-branch", "turbines.py", "dist.all_reduce(peak", odd_rank=1, loader=(64, 0, 100)
    ),
    _case(
        "rank_desync-short-shard", "herbarium.py", "dist.barrier(", odd_rank=0, loader=(24, 0, 60)
    ),
    _case("rank_desync-queue", "gripper.py", "outbox.get()", odd_rank=2, ranks=3),
    _case("comm_hang-all-receive", "keyboards.py", "dist.recv("),
    _case("comm_hang-group-too-large", "crystals.py", "dist.ProcessGroupGloo("),
    _case("healthy-worker", "road_signs.py", loader=(32, 1, 200)),
    _case("healthy-accumulation", "chorales.py"),
    _case("healthy-fsdp", "lidar.py", **_FIXED),
    _case("healthy-more-ranks-than-cores", "hedging.py", **_FIXED, **_SPAWNED),
    _case("healthy-fused-collective", "textures.py", **_FIXED),
    _case(
        "healthy-lightning",
        "sleep_stages.py",
        loader=(32, 0, 100),
        environment="frameworks",
        starts_its_ranks=True,
    ),
    _case("healthy-accelerate", "splice_sites.py", loader=(16, 0, 200), environment="frameworks"),
]
