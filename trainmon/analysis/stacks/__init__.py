"""The phase of each stack, and where each thread's time goes."""
