"""The only code that reads the outside world. What it reads leaves as a Tick."""
