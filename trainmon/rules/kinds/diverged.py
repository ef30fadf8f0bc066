"""The loss is not finite."""

from trainmon.rules.rule import Rule

RULE = Rule(title="The loss is not finite")
