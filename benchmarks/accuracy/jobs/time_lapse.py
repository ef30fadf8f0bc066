"""An image fit that pipes each frame to an encoder, whose own output nobody reads."""

import subprocess
import sys

import torch
from torch import nn

torch.set_num_threads(1)
drain = subprocess.DEVNULL if "--fixed" in sys.argv else subprocess.PIPE
encoder = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=drain, bufsize=0)

coordinates, photo = torch.rand(64 * 64, 2), torch.rand(64 * 64, 3)
siren = nn.Sequential(nn.Linear(2, 256), nn.Tanh(), nn.Linear(256, 3), nn.Sigmoid())
optimizer = torch.optim.Adam(siren.parameters())

while True:
    pixels = siren(coordinates)
    loss = nn.functional.mse_loss(pixels, photo)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    frame = (pixels.detach() * 255).byte().numpy().tobytes()
    encoder.stdin.write(frame)
