"""DeepSpeed."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="DeepSpeed",
    wrappers={"DeepSpeedEngine": "module"},
    phases={
        "validation": (Pattern("deepspeed/runtime/", "eval_batch"),),
        "data": (Pattern("deepspeed/runtime/dataloader.py"),),
        "logging": (
            Pattern("deepspeed/runtime/engine.py", "_write_monitor|_report_progress"),
            Pattern("deepspeed/monitor/"),
        ),
        "communication": (
            Pattern("deepspeed/comm/"),
            Pattern("deepspeed/runtime/engine.py", "allreduce_gradients"),
            Pattern("deepspeed/runtime/zero/partition_parameters.py", r"wait|_allgather_param\w*"),
            Pattern("deepspeed/runtime/pipe/p2p.py"),
        ),
        "backward": (Pattern("deepspeed/runtime/", "backward"),),
        "optimizer": (Pattern("deepspeed/runtime/", "step|_take_model_step|_exec_optimizer_step"),),
    },
    launchers=("deepspeed", "deepspeed.launcher.launch", "deepspeed.launcher.runner"),
)
