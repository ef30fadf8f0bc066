"""Real PyTorch jobs with a known fault, and the code that starts them."""
