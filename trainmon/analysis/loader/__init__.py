"""What the data loader does with its time."""
