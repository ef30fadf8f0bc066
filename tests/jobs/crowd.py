"""A pool of idle threads, of which one starts to work at each line of input.

It runs on Python 3.8 and later, with no packages.
"""

import queue
import sys
import threading

requests = queue.SimpleQueue()


def serve():
    requests.get()
    print(threading.get_native_id(), threading.get_ident(), flush=True)
    while True:  # works
        pass


class Trainer:
    def fit(self):
        print("ready", flush=True)
        while sys.stdin.readline():  # waits
            requests.put(None)


def watch():
    threading.Event().wait()


for index in range(700):
    threading.Thread(target=serve, name=f"pool_{index}", daemon=True).start()
    if index == 350:
        threading.Thread(target=watch, name="watchdog", daemon=True).start()
Trainer().fit()
