"""The group that drives installed packages through their own entry points."""
