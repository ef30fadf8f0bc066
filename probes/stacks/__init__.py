"""py-spy, and the one place that turns its output into timed samples."""
