"""The field's own words. Text that is made of these alone cannot be a secret."""

import re

_WORDS = """
    run launch fit train training trainer validate validation valid val eval evaluate evaluation
    test predict infer inference generate chat serve export convert download merge prepare
    preprocess benchmark sweep tune resume start finetune fine pretrain pretrained distill
    lora qlora dora adapter full sft dpo ppo grpo orpo kto rm pt reward
    detect segment classify pose detection segmentation classification regression
    single multi device distributed ddp fsdp deepspeed zero nccl gloo mpi static standalone
    cpu gpu cuda mps xpu tpu xla fp bf tf nf int float bfloat half mixed amp
    adam adamw sgd rmsprop adagrad adafactor lion lamb torch fused foreach
    cosine linear constant polynomial exponential plateau warmup with restarts
    relu gelu silu tanh sigmoid softmax mean sum max min loss accuracy
    step steps epoch epochs batch best last latest all default random uniform normal
    tiny small base medium large xl debug info warning error online offline disabled
    wandb tensorboard mlflow csv json jsonl parquet yaml text image audio video left right
"""
_KNOWN = frozenset(_WORDS.split())
_PART = re.compile(r"([a-z]+)(?:8|16|32|64|[1-4])?|v[0-9]")
"""A word may end in a width or a stage, as `bf16` and `zero3` do."""


def is_vocabulary(text: str) -> bool:
    parts = (_PART.fullmatch(each) for each in re.split("[-_]", text.lower()))
    return all(part and (part[1] is None or part[1] in _KNOWN) for part in parts)
