"""cgroup layouts, as files. The end-to-end tests use the kernel's own where they can."""

import pytest

from trainmon.probes.gpu.cuda import visible_devices
from trainmon.probes.guard import Unavailable
from trainmon.probes.linux.limits import LimitsProbe


def limits(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text.format(root=root))
    return LimitsProbe(7, proc=f"{root}/proc").read()


def test_v2_takes_the_tightest_ancestor(tmp_path):
    found = limits(
        tmp_path,
        {
            "proc/self/mountinfo": "1 0 0:1 / {root}/my\\040cg rw shared:1 - cgroup2 none rw\n",
            "proc/7/cgroup": "0::/slurm/job/task\n",
            "my cg/slurm/job/task/cpu.max": "max 100000\n",
            "my cg/slurm/job/task/memory.max": "max\n",
            "my cg/slurm/job/cpu.max": "150000 100000\n",
            "my cg/slurm/job/cpu.stat": "nr_throttled 3\nthrottled_usec 2500000\n",
            "my cg/slurm/job/memory.max": "4096\n",
            "my cg/slurm/job/memory.current": "4000\n",
            "my cg/slurm/job/memory.stat": "anon 900\ninactive_file 2000\nactive_file 1000\n",
            "my cg/slurm/cpu.max": "800000 100000\n",
        },
    )
    assert (found.quota.cores, found.quota.throttled) == (1.5, 2.5)
    assert (found.memory, found.memory_used, found.scheduler) == (4096, 1000, "slurm")


@pytest.mark.parametrize(
    ("high", "most", "limit"), [(3000, 4096, 3000), (3000, "max", 3000), ("max", 4096, 4096)]
)
def test_memory_high_is_a_limit_too(tmp_path, high, most, limit):
    files = {
        "proc/self/mountinfo": "1 0 0:1 / {root}/cg rw - cgroup2 none rw\n",
        "proc/7/cgroup": "0::/job\n",
        "cg/job/memory.high": f"{high}\n",
        "cg/job/memory.max": f"{most}\n",
    }
    assert limits(tmp_path, files).memory == limit


def test_v1_in_a_container_whose_mount_starts_at_its_own_group(tmp_path):
    found = limits(
        tmp_path,
        {
            "proc/self/mountinfo": "1 0 0:1 /docker/ab {root}/cpu rw - cgroup cgroup rw,cpu\n"
            "2 0 0:2 /docker/ab {root}/memory rw - cgroup cgroup rw,memory\n",
            "proc/7/cgroup": "4:cpu,cpuacct:/docker/ab\n3:memory:/docker/ab\n0::/\n",
            "cpu/cpu.cfs_quota_us": "50000\n",
            "cpu/cpu.cfs_period_us": "100000\n",
            "cpu/cpu.stat": "throttled_time 2500000000\n",
            "memory/memory.limit_in_bytes": "9223372036854771712\n",
        },
    )
    assert (found.quota.cores, found.quota.throttled, found.memory) == (0.5, 2.5, None)


def test_a_group_outside_our_namespace_is_unknown_not_unlimited(tmp_path):
    files = {
        "proc/self/mountinfo": "1 0 0:1 / {root}/cg rw - cgroup2 none rw\n",
        "proc/7/cgroup": "0::/../other\n",
    }
    with pytest.raises(Unavailable, match="unknown"):
        limits(tmp_path, files)


@pytest.mark.parametrize(
    ("value", "hidden"),
    [(None, False), ("1,0", False), ("GPU-ab", False), ("", True), ("-1", True)],
)
def test_hidden_gpus(value, hidden):
    assert (visible_devices(value) == ()) is hidden
