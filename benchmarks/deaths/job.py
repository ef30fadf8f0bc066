"""Trains until it has been recorded for a moment, and then ends in the way that it is told."""

import ctypes
import datetime
import os
import resource
import signal
import sys
import time
import traceback

import torch
import torch.distributed as dist

WAY, RECORDING = sys.argv[1:]
WATCHED_FOR = 2.5
RANK = int(os.environ.get("RANK", 0))
kept = []


class Points(torch.utils.data.Dataset):
    def __len__(self):
        return 1 << 24

    def __getitem__(self, index):
        if WAY in in_a_worker and os.path.exists("now"):
            return in_a_worker[WAY](index)
        return torch.ones(64)


def bad_label(index):
    return {}[f"private-{index}"]  # worker_raises


in_a_worker = {
    "worker_raises": bad_label,
    "worker_killed": lambda _: os.kill(os.getpid(), signal.SIGKILL),
    "shm_full": lambda _: torch.ones(1 << 18),
}


def host_memory():
    kept.append(torch.ones(1 << 23))


def allocation():
    torch.empty(1 << 46)  # allocation


def gpu_memory():
    message = "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 80 GiB"
    raise torch.OutOfMemoryError(message)  # gpu_memory


def open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    while True:
        kept.append(open(__file__))  # noqa: SIM115  # open_files


def disk_full():
    torch.save(torch.ones(1 << 20), "small/last.pt")  # disk_full


def nccl_timeout():
    print(
        "[E ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: "
        "WorkNCCL(SeqNum=9, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600004 milliseconds",
        file=sys.stderr,
    )
    os.abort()


def time_limit():
    line = "*** JOB 7 ON node CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***"
    print(f"slurmstepd: error: {line}", file=sys.stderr)
    signal.raise_signal(signal.SIGTERM)


def rank_raises():
    raise ValueError("private")  # rank_raises


def caught():
    try:
        raise ValueError("private")
    except ValueError:
        traceback.print_exc()
    sys.exit()


in_the_trainer = {
    each.__name__: each
    for each in (host_memory, allocation, gpu_memory, open_files, disk_full, nccl_timeout)
} | {
    "time_limit": time_limit,
    "segfault": lambda: ctypes.string_at(0),
    "rank_raises": rank_raises,
    "rank_killed": lambda: signal.raise_signal(signal.SIGKILL),
    "gloo_timeout": lambda: time.sleep(60),
    "caught": caught,
    "interrupted": lambda: signal.raise_signal(signal.SIGINT),
    "launcher_stopped": lambda: (os.kill(os.getppid(), signal.SIGTERM), time.sleep(60)),
}


def train():
    model, group, watched_since = torch.nn.Linear(64, 64), None, None
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
        dist.barrier()
        group = dist.new_group(timeout=datetime.timedelta(seconds=3))
    print("ready", flush=True)
    for batch in torch.utils.data.DataLoader(Points(), 32, num_workers=int(WAY in in_a_worker)):
        optimizer.zero_grad()
        model(batch).mean().backward()
        if group:
            dist.all_reduce(model.weight.grad, group=group)  # gloo_timeout
        optimizer.step()
        if watched_since is None and os.path.exists(RECORDING) and os.path.getsize(RECORDING):
            watched_since = time.monotonic()
        if watched_since and time.monotonic() - watched_since > WATCHED_FOR:
            if WAY in in_a_worker:
                open("now", "w").close()
            elif group is None or RANK == 1:
                in_the_trainer[WAY]()


signal.signal(signal.SIGINT, signal.default_int_handler)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
torch.set_num_threads(1)
train()
