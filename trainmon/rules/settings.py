"""Advice in the words of the framework that runs the training loop."""

from trainmon.analysis.summary import Summary
from trainmon.frameworks.catalogue import trainer_of
from trainmon.frameworks.framework import Framework, Setting


def framework_of(summary: Summary) -> Framework | None:
    return trainer_of(summary.trainer.shares) if summary.trainer else None


def name_of(summary: Summary, setting: Setting) -> str | None:
    framework = framework_of(summary)
    return framework.settings.get(setting) if framework else None
