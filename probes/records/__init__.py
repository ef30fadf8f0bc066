"""Reads the timed records that a job keeps of itself.

`places.py` finds them. Event files, text logs and a trainer's state each become a `Log`, and
`timeline.py` reduces that, with the times of the checkpoints, to the few numbers that a tick holds.
"""
