"""Real programs and frameworks on the simulated CUDA device, each with a slow and a fast card."""
