"""A learning-to-rank model that weighs every pair of documents in a Python loop."""

import itertools
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DOCUMENTS = 120


class LambdaLoss(nn.Module):
    def __init__(self, vectorised):
        super().__init__()
        self.vectorised = vectorised

    def pair_weights(self, relevance):
        if self.vectorised:
            return (relevance[:, :, None] - relevance[:, None, :]).relu().sum(2)
        grades = relevance.tolist()
        weights = [[0.0] * DOCUMENTS for _ in grades]
        for q, i, j in itertools.product(range(len(grades)), range(DOCUMENTS), range(DOCUMENTS)):
            weights[q][i] += max(0.0, grades[q][i] - grades[q][j])
        return torch.tensor(weights)

    def forward(self, scores, relevance):
        return -(self.pair_weights(relevance) * scores.log_softmax(1)).mean()


def train(vectorised):
    torch.set_num_threads(1)
    queries = TensorDataset(torch.rand(1600, DOCUMENTS, 64), torch.rand(1600, DOCUMENTS))
    loader = DataLoader(queries, batch_size=8, shuffle=True)
    scorer = nn.Sequential(
        nn.Linear(64, 640), nn.ReLU(), nn.Linear(640, 640), nn.ReLU(), nn.Linear(640, 1)
    )
    criterion = LambdaLoss(vectorised)
    optimizer = torch.optim.SGD(scorer.parameters(), lr=1e-4)
    updates = 0
    while True:
        for features, relevance in loader:
            loss = criterion(scorer(features).squeeze(2), relevance)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            updates += 1
        print(updates, loss.item())


if __name__ == "__main__":
    train(vectorised="--fixed" in sys.argv)
