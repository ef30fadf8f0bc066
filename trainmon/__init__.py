"""trainmon says why a running training job is slow. All modules are internal."""

__version__ = "0.4.0"
