"""What was read of the model, joined with where the time goes."""
