"""The recording format: writing it, and reading it back. docs/recording-format.md defines it."""
