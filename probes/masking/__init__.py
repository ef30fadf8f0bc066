"""Keeps of the job's text only what is known to be harmless."""
