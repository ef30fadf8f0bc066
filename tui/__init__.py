"""The Textual screen. It draws a Report and decides nothing."""
