"""Every kind's rule."""

import importlib
from typing import get_args

from trainmon.rules.rule import Rule
from trainmon.schema.report import Kind, Verdict

RULES: dict[Kind, Rule] = {
    kind: importlib.import_module(f"trainmon.rules.kinds.{kind}").RULE for kind in get_args(Kind)
}
TITLES: dict[Verdict, str] = {"healthy": "Healthy", "starting": "Starting", "unknown": "No verdict"}
TITLES.update((kind, rule.title) for kind, rule in RULES.items())
