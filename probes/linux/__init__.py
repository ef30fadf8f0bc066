"""Processes, cgroups, mounts and the host, from /proc and /sys."""
