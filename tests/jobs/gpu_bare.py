"""Keeps the simulated devices that its arguments name half busy, without torch.

A line on its input raises that Xid on the first of them. With `slowly` it works for a second and
rests for one. With `contained` the driver does not list it.
"""

import ctypes
import select
import sys

driver = ctypes.CDLL("libnvidia-ml.so.1")
devices = [int(each) for each in sys.argv[1:] if each.isdecimal()]
burst = 1.0 if "slowly" in sys.argv else 0.02
for device in devices:
    driver.sim_allocate(device, ctypes.c_uint64(1 << 30))
    if "contained" in sys.argv:
        driver.sim_hide(device)
print("ready", flush=True)
while True:
    for device in devices:
        driver.sim_launch(device, ctypes.c_double(burst))
    if select.select([sys.stdin], [], [], 2 * burst)[0]:
        driver.sim_raise_xid(devices[0], int(input()))
