"""`make test-gpu`: holds trainmon against a real card, on a host that may be offline."""
