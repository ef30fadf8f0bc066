"""Turns a Summary into findings and a verdict."""
