"""The ledger of time. Each sampled second is booked once, and only then does a rule name it.

A sample is the step's own work, or it goes to an account (`accounts.py`): validation, saving, one
call of the job's own code, and so on. An account's entry (`entries.py`) outlives the window, so a
rare pause keeps its cost. The `Ledger` holds them all, with shares that add up to 1.
"""
