"""Keeps the simulated devices that its arguments name half busy, without torch.

A line on its input raises that Xid on the first of them.
"""

import ctypes
import select
import sys

driver, devices = ctypes.CDLL("libnvidia-ml.so.1"), [int(each) for each in sys.argv[1:]]
for device in devices:
    driver.sim_allocate(device, ctypes.c_uint64(1 << 30))
print("ready", flush=True)
while True:
    for device in devices:
        driver.sim_launch(device, ctypes.c_double(0.02))
    if select.select([sys.stdin], [], [], 0.04)[0]:
        driver.sim_raise_xid(devices[0], int(input()))
