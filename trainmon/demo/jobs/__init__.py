"""Plain training scripts. Each runs its repaired twin when given --fixed."""
