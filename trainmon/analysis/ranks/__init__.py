"""Compares the ranks of one job."""
