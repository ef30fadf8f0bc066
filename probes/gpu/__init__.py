"""NVIDIA GPUs, through NVML. Nothing here creates a CUDA context or changes a setting."""
