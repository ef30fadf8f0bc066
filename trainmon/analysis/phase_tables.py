"""The frames that torch, its frameworks and conventionally named code show in each phase."""

from trainmon.analysis.pattern import Pattern
from trainmon.records.report import Phase

Table = dict[Phase, tuple[Pattern, ...]]

_LOGGED = (
    "metric|stat|scalar|image|histogram|grad|weight|param|step|epoch|batch|train|result"
    "|progress|sample|prediction|artifact|summar|activation|tensorboard|wandb"
)

BACKGROUND_LOADERS = {
    "DALI": Pattern("/nvidia/dali/"),
    "Ray Data": Pattern("/ray/data/"),
    "FFCV": Pattern("-packages/ffcv/"),
    "tf.data": Pattern("/tensorflow/python/data/"),
}
"""These load in native threads or in processes that are not the job's, so we see only the wait."""

_TORCH: Table = {
    "checkpoint": (
        Pattern("torch/serialization.py", "save"),
        Pattern("torch/distributed/checkpoint/"),
        Pattern("safetensors/", "save|save_file|save_model"),
    ),
    "compile": (
        Pattern("torch/_dynamo/convert_frame.py", "_compile"),
        Pattern("torch/_inductor/compile_fx.py", "compile_fx.*"),
        Pattern("torch/_inductor/async_compile.py", "wait"),
        Pattern("torch/_inductor/", "autotune_to_one_config"),
    ),
    "data": (Pattern("torch/utils/data/dataloader.py"),),
    "logging": (Pattern("torch/utils/tensorboard/"), Pattern("torchvision/utils.py")),
    "communication": (
        Pattern("torch/distributed/distributed_c10d.py"),
        Pattern("torch/distributed/rendezvous.py"),
        Pattern("torch/distributed/_functional_collectives.py"),
        Pattern("torch/distributed/utils.py", r"_sync_\w+|_verify_param_shape_across_processes"),
        Pattern("torch/distributed/", "_unshard|foreach_(all_gather|reduce).*"),
        # torch's source is not read, so these stand in for the lines that wait for a handle.
        Pattern("torch/distributed/", r"_?(maybe_)?wait(_\w+)?|_sync_params|_ring_send_recv_\w+"),
        Pattern("torch/nn/parallel/distributed.py", "_sync_buffers|_pre_forward"),
        Pattern("torch/nn/parallel/scatter_gather.py"),
        Pattern("torch/nn/parallel/replicate.py"),
        Pattern("torch/nn/parallel/comm.py"),
        Pattern("torch/nn/parallel/_functions.py"),
    ),
    "backward": (
        Pattern("torch/autograd/__init__.py", "backward|grad"),
        Pattern("torch/autograd/graph.py", "_engine_run_backward"),
        Pattern("torch/_tensor.py", "backward"),
        Pattern("torch/tensor.py", "backward"),
    ),
    "optimizer": (
        Pattern("torch/optim/", "step|wrapper|zero_grad|update_parameters"),
        Pattern("torch/nn/utils/clip_grad.py"),
        Pattern("torch/nn/modules/module.py", "zero_grad"),
        Pattern("amp/grad_scaler.py", "step|unscale_|update"),
    ),
    "forward": (
        Pattern("torch/nn/modules/module.py", "_call_impl|_wrapped_call_impl"),
        Pattern("torch/nn/functional.py"),
        Pattern("torch/_dynamo/eval_frame.py", "compile_wrapper"),
    ),
}
_LIGHTNING: Table = {
    "validation": (Pattern("/loops/evaluation_loop.py"),),
    "data": (Pattern("/loops/fetchers.py"),),
    "logging": (
        Pattern("/logger_connector/", "log_metrics|update_train_step_metrics"),
        Pattern("lightning/pytorch/callbacks/progress/"),
        Pattern("pytorch_lightning/callbacks/progress/"),
    ),
}
_HUGGING_FACE: Table = {
    "validation": (Pattern("transformers/trainer", "evaluate|evaluation_loop|prediction_step"),),
    "data": (
        Pattern("transformers/trainer.py", "get_batch_samples"),
        Pattern("accelerate/data_loader.py"),
        Pattern("-packages/datasets/", "__iter__|iter|__getitems?__"),
    ),
    "logging": (Pattern("transformers/trainer.py", "log"),),
    "optimizer": (Pattern("accelerate/optimizer.py"),),
}
_DEEPSPEED: Table = {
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
    "optimizer": (Pattern("deepspeed/runtime/", "step|_take_model_step|_exec_optimizer_step"),),
}
_ULTRALYTICS: Table = {
    "validation": (Pattern("ultralytics/engine/trainer.py", "validate|final_eval"),),
    "data": (Pattern("ultralytics/data/build.py", "__iter__"),),
    "logging": (
        Pattern("ultralytics/engine/trainer.py", "save_metrics"),
        Pattern("ultralytics/utils/plotting.py"),
        Pattern("ultralytics/utils/callbacks/"),
    ),
    "optimizer": (Pattern("ultralytics/engine/trainer.py", "optimizer_step"),),
}
_MMENGINE: Table = {
    "validation": (
        Pattern("mmengine/runner/loops.py", r"(Val|Test)Loop\.\w+"),
        Pattern("mmengine/", "val_step|test_step"),
        Pattern("mmengine/evaluator/"),
    ),
    "checkpoint": (Pattern("mmengine/hooks/checkpoint_hook.py", r"_save_\w+"),),
    "data": (Pattern("mmengine/runner/loops.py", "__next__"),),
    "logging": (Pattern("mmengine/hooks/logger_hook.py"), Pattern("mmengine/visualization/")),
    "optimizer": (Pattern("mmengine/optim/optimizer/", "step|zero_grad|_clip_grad"),),
}
_LIBRARIES: Table = {
    "data": (
        *BACKGROUND_LOADERS.values(),
        *(
            Pattern(f"-packages/{name}/")
            for name in ("webdataset", "torchdata", "streaming", "litdata", "prefetch_generator")
        ),
    ),
    "logging": (
        Pattern("/logging/__init__.py"),
        *(
            Pattern(f"-packages/{name}/")
            for name in ("tensorboardX", "matplotlib", "seaborn", "plotly", "loguru", "visdom")
        ),
        *(
            Pattern(f"-packages/{name}/", r"_?log|log_\w+|report_\w+|track|upload\w*")
            for name in ("wandb", "mlflow", "neptune", "comet_ml", "clearml", "aim")
        ),
        Pattern("-packages/tqdm/", r"update|refresh|set_postfix\w*|set_description\w*|write"),
    ),
}
_CONVENTIONS: Table = {
    "checkpoint": (
        Pattern("", r"_?(save|write|dump)_(checkpoint|ckpt|snapshot|model|state|pretrained)"),
    ),
    "data": (Pattern("", r"_?(get|next|load|sample|fetch)_batch"),),
    "logging": (Pattern("", rf"_?log_({_LOGGED})\w*|plot(_\w+)?|visuali[sz]e\w*"),),
    "backward": (Pattern("", "backward"),),
    "forward": (Pattern("", r"forward|training_step|criterion|(\w+_)?loss(es)?(_\w+)?"),),
}

_MATHS = "prob|softmax|likelihood|p$|det|sum|normal|dens|sigmoid|cosh|var|std|mel|spec|ratio"

BY_NAME_ALONE: Table = {
    "checkpoint": (Pattern("", r"(?!_?(load|resume|restore|find))\w*(checkpoint|ckpt)s?"),),
    "logging": (
        Pattern("", rf"_?log(_(?!{_MATHS})\w+)?|_?(report|upload)\w*|add_(scalar|histogram)s?"),
        Pattern("", r"_?(write|send|push|record|track|save)_(metric|summar|log|stat)(?!e)\w*"),
        Pattern("", r"\w*Logger\.\w+"),
    ),
}
"""Too loose to own anything. They apply to the job's own code, where no other row does."""

_TABLES = (
    *(_TORCH, _LIGHTNING, _HUGGING_FACE, _DEEPSPEED, _ULTRALYTICS, _MMENGINE),
    *(_LIBRARIES, _CONVENTIONS),
)


def _rows(*phases: Phase) -> Table:
    return {p: tuple(row for table in _TABLES for row in table.get(p, ())) for p in phases}


OWNING = _rows("checkpoint", "validation", "compile", "data", "logging")
"""A match owns all beneath it: a transform's `forward` is still data loading."""

INNERMOST = _rows("communication", "backward", "optimizer", "forward")
"""The innermost match wins: Lightning runs forward inside the optimizer's `step`."""
