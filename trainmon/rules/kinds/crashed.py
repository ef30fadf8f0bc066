"""The job crashed. That is no loss of a window, so `rules/endings.py` finds and words it."""

from trainmon.rules.rule import Rule

RULE = Rule(title="The job crashed")
