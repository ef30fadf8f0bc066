"""Saves, validation passes and other pauses, and how often they recur."""
