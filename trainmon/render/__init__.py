"""Renders a Report as text, JSON or HTML, and saves it."""
