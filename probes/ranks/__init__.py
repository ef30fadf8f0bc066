"""Finds the processes that make up one distributed job."""
