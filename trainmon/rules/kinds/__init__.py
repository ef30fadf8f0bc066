"""One pure rule for each kind of finding."""
