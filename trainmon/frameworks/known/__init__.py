"""A file for each framework or library, which defines its FRAMEWORK. No list names them."""
