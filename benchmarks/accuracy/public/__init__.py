"""Public programs with their own defaults, whose truth is measured against a fixed twin."""
