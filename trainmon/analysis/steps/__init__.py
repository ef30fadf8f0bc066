"""How fast the job advances."""
