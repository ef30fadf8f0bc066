"""The time limit comes first."""

from trainmon.rules.rule import Rule

RULE = Rule(title="The time limit comes first")
