"""Turns a window of ticks into a Summary of rates and shares. It judges nothing."""
