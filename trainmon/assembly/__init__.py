"""Builds the Report and its tables from a summary and its diagnosis."""
