"""A watch in progress: its window of ticks, its verdicts, and what takes them."""
