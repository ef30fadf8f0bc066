"""Reads frames and objects out of a running CPython, for what py-spy does not show."""
