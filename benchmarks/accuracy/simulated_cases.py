"""Real PyTorch loops that queue their work on the stand-in for NVML. No GPU is involved."""

from benchmarks.accuracy.case import REPOSITORY, Case

JOBS = REPOSITORY / "tests" / "jobs"
LOOP, PARALLEL, DETECTOR = (JOBS / f"gpu_{name}.py" for name in ("loop", "parallel", "detector"))


def _host(words: str, devices: str = "0") -> dict[str, str]:
    return {"SIM_GPU": words, "SIM_DEVICES": devices}


def _case(name, faults, habits="", host="", devices="0", script=LOOP, **more) -> Case:
    """`faults` maps each kind to the comment on its line, or to nothing."""
    if script == LOOP:
        more |= {"batch_size": 4, "num_workers": 1, "epoch_steps": 250_000}
    return Case(
        f"simulated-{name}",
        script,
        {kind: (marker,) if marker else () for kind, marker in faults.items()},
        tuple(habits.split()),
        device="simulated",
        variables=_host(host, devices),
        **more,
    )


def _ranks(name, faults, habits, ranks=2, cards=None, host="", **more) -> Case:
    script = JOBS / "gpu_ranks.py"
    return _case(
        f"ranks-{name}",
        faults,
        habits,
        f"cards={cards or ranks} {host}",
        script=script,
        ranks=ranks,
        **more,
    )


_STARVED, _SYNC = {"slow_workers": "# preparation"}, {"sync_point": "# sync"}
_DEGRADED, _EXCHANGE = {"gpu_degraded": ""}, {"comm_bound": "# broadcast"}

# A twin drops the first habit, so "-" stands first where the fault is the host's.
SIMULATED = [
    _case("starved-one-of-eight", _STARVED, "starved sync", "cards=8", "5"),
    _case("starved-host-pids", _STARVED, "starved sync", "cards=8 host_pids", "2"),
    _case("sync", _SYNC, "sync host_work"),
    _case("sync-under-mig", _SYNC, "sync host_work", "h100 mig", "9"),
    _case("tiny-kernels", {"host_bound": ""}, "tiny_kernels", has_twin=False),
    _case(
        "loops-after-a-sync",
        {"host_bound": "best[token]]:", "sync_point": "# sync"},
        script=DETECTOR,
    ),
    _case("pause", {"costly_code": "# pause"}, "pausing"),
    _case("pause-on-a-k80", {"costly_code": "# pause"}, "pausing", "k80 cards=2", "1"),
    _case(
        "checkpoint-and-data",
        {**_STARVED, "checkpoint": "# checkpoint"},
        "saving starved sync",
        has_twin=False,
    ),
    _case("cpu-with-a-context", {"gpu_unused": "# model"}, "on_cpu"),
    _case("cpu-never-opened", {"gpu_unused": "# model"}, "on_cpu never_opened"),
    _case("hot", _DEGRADED, "- sync", "hot", twin_variables=_host("")),
    _case("narrow-link", _DEGRADED, "- copy large_batches", "narrow", twin_variables=_host("")),
    _case("another-job", _DEGRADED, "- sync", neighbour=(LOOP, "dozing", "sync")),
    _case("xid", _DEGRADED, "ecc_errors sync", has_twin=False),
    _case("link-saturated", {"batch_transfer": "# copy"}, "huge_batches copy", "h100"),
    _case("memory-creep", {"memory_pressure": ""}, "leaking sync"),
    _case(
        "pageable-copies",
        {"batch_transfer": "# copy"},
        "big_batches copy pageable",
        "h100 copies_load",
    ),
    _case(
        "starved-beside-a-hidden-job",
        _STARVED,
        "starved sync",
        neighbour=(LOOP, "contained", "dozing", "sync"),
        has_twin=False,
    ),
    _case(
        "cpu-beside-another-job",
        {"gpu_unused": "# model"},
        "on_cpu never_opened",
        "cards=2",
        neighbour=(LOOP, "dozing", "sync"),
    ),
    _case(
        "six-k80s",
        _EXCHANGE,
        "",
        "k80 cards=6",
        "0,1,2,3,4,5",
        PARALLEL,
        twin_variables=_host("k80 cards=6", "0,1,2,3"),
    ),
    _case(
        "pair-across-sockets",
        _EXCHANGE,
        "",
        "cards=8",
        "3,4",
        PARALLEL,
        twin_variables=_host("cards=8", "2,3"),
    ),
    _case("healthy-harmless-sync", {}, "sync"),
    _case("healthy-overlapped", {}, "host_work"),
    _case("healthy-power-cap", {}, "sync", "capped"),
    _case("healthy-warm-at-its-power-cap", {}, "sync", "warm"),
    _case("healthy-full-memory", {}, "full sync"),
    _case(
        "healthy-accelerate",
        {},
        script=JOBS / "gpu_accelerate.py",
        environment="frameworks",
        batch_size=4,
        num_workers=0,
        epoch_steps=250_000,
    ),
    _case("healthy-narrow-idle-link", {}, "copy", "narrow"),
    _case("healthy-idle-neighbour", {}, "sync", neighbour=(LOOP, "silent")),
    _case("healthy-large-memory", {}, "large sync"),
    _case("healthy-unified-memory", {}, "sync", "gb10"),
    _case("healthy-host-pids", {}, "sync", "host_pids"),
    _case("healthy-replicas", {}, "", "cards=4 nvlink", "0,1,2,3", PARALLEL),
    _case("healthy-pipeline", {}, "--split", "cards=4", "0,1,2,3", PARALLEL),
    _ranks("pause", {"straggler": "# labels"}, "pausing", odd_rank=1),
    _ranks("longer-sequences", {"straggler": ""}, "longer", odd_rank=1),
    _ranks("h100-straggler", {"straggler": ""}, "somewhat_longer", host="h100 nvlink", odd_rank=1),
    _ranks("large-gradients", {"comm_bound": "# sync"}, "large_gradients", host="h100 nvlink"),
    _ranks("slow-links", {"comm_bound": "# sync"}, "across_sockets", cards=8),
    _ranks("branch", {"rank_desync": "# branch"}, "branch", ranks=3, odd_rank=2),
    _ranks("deadlock", {"comm_hang": "# sync"}, "deadlock"),
    _ranks("healthy", {}, ""),
]
