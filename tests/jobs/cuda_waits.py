"""Tries operations on the simulated CUDA device, and prints what each did to its queue."""

import json
import threading

import torch
from torch.utils.data import DataLoader, TensorDataset

stream = torch.cuda.current_stream()
values, on_host = torch.arange(4.0).cuda(), torch.arange(4.0)
mask, indices, pinned = values > 1, torch.tensor([1]).cuda(), on_host.pin_memory()
loader = DataLoader(TensorDataset(on_host), num_workers=1, pin_memory=True)
OPERATIONS = {
    "item": lambda: values[0].item(),
    "bool": lambda: bool(mask[0]),
    "cpu": lambda: values.cpu().numpy(),
    "tolist": values.tolist,
    "nonzero": values.nonzero,
    "mask": lambda: values[mask],
    "indices on the host": lambda: values[[0, 1]],
    "blocking copy": pinned.cuda,
    "copy into pageable memory": lambda: on_host.copy_(values, non_blocking=True),
    "synchronize": torch.cuda.synchronize,
    "event": lambda: stream.record_event().synchronize(),
    "distribution": lambda: torch.distributions.Normal(values, 1.0),
}
WITHOUT_WAITS = {
    "arithmetic": lambda: values + 1,
    "indices on the card": lambda: values[indices],
    "filling by a mask": lambda: values.__setitem__(mask, 2.0),
    "non-blocking copy": lambda: pinned.cuda(non_blocking=True),
    "non-blocking read": lambda: values.to("cpu", non_blocking=True),
    "item on the host": lambda: on_host[0].item(),
}


def launch(count):
    for _ in range(count):
        values.neg()


def drains(operation):
    launch(2)
    event = stream.record_event()
    operation()
    return event.query()


def host_work_leaves_it_idle():
    torch.cuda.synchronize()
    return all((batch @ batch).item() >= 0 and stream.query() for (batch,) in loader)


def gradient_and_its_thread():
    weight, threads = values.clone().requires_grad_(), []
    weight.register_hook(lambda _: threads.append(threading.current_thread()))
    weight.square().sum().backward()
    return weight.grad.tolist(), threads != [threading.main_thread()]


def large_results():
    """Of the same shapes in the same place, so that the later ones are not computed."""
    results = [torch.full((128, 128), float(index)).cuda().neg() for index in range(8)]
    results[-1][0].fill_(5)
    return [each[0, 0].item() for each in results[-3:]]


def full_queue_waits():
    launch(10)
    event = stream.record_event()
    launch(1024)
    return event.query() and not stream.query()


found = {"waits": {name: drains(each) for name, each in OPERATIONS.items()}}
found["host_work_leaves_it_idle"] = host_work_leaves_it_idle()
found["gradient"], found["device_thread"] = gradient_and_its_thread()
found["large_results"] = large_results()
# From here on the queue is too long to drain by itself, even on a busy host.
found["full_queue_waits"] = full_queue_waits()
found["others"] = {name: drains(each) for name, each in WITHOUT_WAITS.items()}
print(json.dumps(found), flush=True)
