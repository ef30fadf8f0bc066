"""Real jobs that die in known ways, and whether trainmon names each."""
