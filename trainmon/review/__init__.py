"""Looking back: the course of a run, its report, its replay, and two runs side by side."""
