"""Keeps the table of `trainmon top`: of this host by looking at its jobs in turn, or of others."""
