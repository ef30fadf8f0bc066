"""Follows advice on the real libraries, fresh and resumed."""
