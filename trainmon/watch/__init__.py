"""Keeps the latest ticks, and gives the Report for them."""
