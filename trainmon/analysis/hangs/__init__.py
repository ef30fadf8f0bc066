"""A job that stands still, or has ended."""
