"""Measurements of trainmon. None of this is installed."""
