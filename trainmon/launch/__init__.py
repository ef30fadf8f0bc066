"""Starts a job so that it can be read without privileges."""
