"""The job's use of cores, memory, disks and the network."""
