"""Hugging Face's PEFT."""

from trainmon.frameworks.framework import Framework

FRAMEWORK = Framework(name="PEFT", wrappers={"PeftModel": "base_model", "BaseTuner": "model"})
