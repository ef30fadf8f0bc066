"""The two model families of the CUDA jobs."""

from torch import nn


class Residual(nn.Sequential):
    def forward(self, inputs):
        return inputs + super().forward(inputs)


def convnet(width, blocks, classes):
    def block():
        return Residual(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU())

    return nn.Sequential(
        nn.Conv2d(3, width, 4, stride=4),
        *(block() for _ in range(blocks)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(width, classes),
    )


def transformer(width, layers, vocabulary):
    def layer():
        return nn.TransformerEncoderLayer(width, 8, 4 * width, dropout=0.0, batch_first=True)

    return nn.Sequential(
        nn.Embedding(vocabulary, width),
        *(layer() for _ in range(layers)),
        nn.Linear(width, vocabulary),
    )
