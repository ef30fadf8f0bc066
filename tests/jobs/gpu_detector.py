"""A detector on the GPU whose `.cpu().numpy()` is followed by Python loops.

`--fixed` keeps the sync and drops the loops, so that it only waits for a busy GPU.
"""

import sys

import torch
from simulated_gpu import Layer, OnDevice, allocate

TOKENS = 4 if "--fixed" in sys.argv else 420


def pair_tokens(scores):
    best = [0] * TOKENS
    for token in range(TOKENS):  # pairing loop
        for other in range(TOKENS):
            if scores[token, other] > scores[token, best[token]]:  # pairing
                best[token] = other
    return best


def box_loss(features, scores):
    penalty = 0.0
    for row in range(TOKENS):  # loss loop
        for column in range(0, TOKENS, 2):
            penalty += abs(scores[row, column] - scores[column, row])
    return features.square().mean() * (1 + 1e-9 * penalty)


class Detector(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = Layer(8, seconds=0.015)

    def forward(self, images):
        features = self.backbone(images)
        affinity = OnDevice(features @ features.T)
        scores = affinity.cpu().numpy()  # sync
        return features[pair_tokens(scores)], scores


def main():
    torch.set_num_threads(1)
    allocate()
    model = Detector()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(10**6):
        box_loss(*model(torch.rand(TOKENS, 8))).backward()
        optimizer.step()
        optimizer.zero_grad()
        print(step, flush=True)


main()
