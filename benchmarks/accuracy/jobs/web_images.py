"""A classifier that streams each image from an object store, one request at a time."""

import http.server
import itertools
import multiprocessing
import sys
import time
import urllib.request

import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

LATENCY, SIDE, OBJECTS = 0.04, 48, 32


class Bucket(http.server.BaseHTTPRequestHandler):
    """Stands for the remote store."""

    def do_GET(self):
        time.sleep(LATENCY)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(bytes(3 * SIDE * SIDE))

    def log_message(self, *args):
        pass


class RemoteImages(IterableDataset):
    def __init__(self, url, keep_local_copy):
        self.url = url
        self.local = [self.download(key) for key in range(OBJECTS)] if keep_local_copy else None

    def download(self, key):
        direct = urllib.request.OpenerDirector()
        direct.add_handler(urllib.request.HTTPHandler())
        with direct.open(f"{self.url}/{key}.raw") as response:
            return bytearray(response.read())

    def __iter__(self):
        for key in itertools.cycle(range(OBJECTS)):
            blob = self.local[key] if self.local else self.download(key)
            yield torch.frombuffer(blob, dtype=torch.uint8).view(3, SIDE, SIDE) / 255, key % 10


def train(url):
    torch.set_num_threads(1)
    stream = DataLoader(RemoteImages(url, "--fixed" in sys.argv), batch_size=10, num_workers=2)
    net = nn.Sequential(
        nn.Conv2d(3, 48, 3),
        nn.ReLU(),
        nn.Conv2d(48, 48, 3),
        nn.Flatten(),
        nn.Linear(48 * 44**2, 10),
    )
    opt = torch.optim.SGD(net.parameters(), lr=1e-4)
    for seen, (images, labels) in enumerate(stream):
        loss = nn.functional.cross_entropy(net(images), labels)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if seen % 100 == 0:
            print(seen, loss.item())


if __name__ == "__main__":
    store = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bucket)
    multiprocessing.Process(target=store.serve_forever, daemon=True).start()
    train(f"http://127.0.0.1:{store.server_port}")
