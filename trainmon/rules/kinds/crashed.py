"""The job crashed."""

from trainmon.rules.rule import Rule

RULE = Rule(title="The job crashed")
