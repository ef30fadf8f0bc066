"""Healthy: one OpenMP thread a core, a teacher that never runs backward, and gradient hooks."""

import os

import torch
from torch import nn


def mlp(width):
    return nn.Sequential(
        nn.Linear(512, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 100)
    )


@torch.no_grad()
def soft_targets(teacher, x):
    return teacher(x).softmax(1)


def distil():
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    teacher, student = mlp(2048).eval(), mlp(1024)
    for parameter in student.parameters():
        parameter.register_hook(lambda grad: grad.clamp(-1, 1))
    optimizer = torch.optim.SGD(student.parameters(), lr=0.01)
    x = torch.rand(512, 512)
    for step in range(10**9):
        loss = nn.functional.cross_entropy(student(x), soft_targets(teacher, x))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(step, loss.item())


if __name__ == "__main__":
    distil()
