"""The fault benchmark: real jobs with planted faults, and how often trainmon names them."""
