"""Put on a demo job's PYTHONPATH so that Python runs its sitecustomize."""
