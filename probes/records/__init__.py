"""Reads the timed records that a job keeps of itself."""
