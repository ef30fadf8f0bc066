"""Goes on a job's PYTHONPATH, for its sitecustomize. Nothing else may lie in this folder."""
