"""A resource is running out."""

from trainmon.rules.rule import Rule

RULE = Rule(title="A resource is running out")
