"""What the ticks say of the GPUs."""
