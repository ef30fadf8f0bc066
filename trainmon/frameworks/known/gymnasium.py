"""Environments for reinforcement learning."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="Gymnasium",
    phases={
        "rollout": (
            Pattern(("gymnasium/", "gym/", "pettingzoo/", "envpool/"), r"step\w*|reset\w*"),
        )
    },
)
