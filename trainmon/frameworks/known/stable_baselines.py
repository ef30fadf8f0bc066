"""Stable-Baselines3."""

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="Stable-Baselines3",
    phases={
        "validation": (Pattern("stable_baselines3/common/evaluation.py"),),
        "checkpoint": (Pattern("stable_baselines3/common/save_util.py", r"save_\w+"),),
        "logging": (Pattern("stable_baselines3/common/logger.py", "dump"),),
        "rollout": (Pattern(("stable_baselines3/", "sb3_contrib/"), "collect_rollouts"),),
    },
    trainer=(Pattern(("stable_baselines3/", "sb3_contrib/"), "learn"),),
    runs={
        "_policy_algorithm.py": (
            RunCount("learn", "environment", "self.num_timesteps", "self._total_timesteps"),
        )
    },
)
