"""PyTorch itself."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="PyTorch",
    phases={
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
            Pattern(
                "torch/distributed/utils.py", r"_sync_\w+|_verify_param_shape_across_processes"
            ),
            Pattern("torch/distributed/", "_unshard|foreach_(all_gather|reduce).*"),
            # torch's source is not read, so these stand in for the lines that wait for a handle.
            Pattern(
                "torch/distributed/", r"_?(maybe_)?wait(_\w+)?|_sync_params|_ring_send_recv_\w+"
            ),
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
            Pattern("torch/amp/grad_scaler.py", "step|unscale_|update"),
            Pattern("torch/cuda/amp/grad_scaler.py", "step|unscale_|update"),
        ),
        "forward": (
            Pattern("torch/nn/modules/module.py", "_call_impl|_wrapped_call_impl"),
            Pattern("torch/nn/functional.py"),
            Pattern("torch/cuda/graphs.py", "replay"),
            Pattern("torch/_dynamo/eval_frame.py", "compile_wrapper"),
        ),
    },
    wrappers={
        "DistributedDataParallel": "module",
        "DataParallel": "module",
        "FullyShardedDataParallel": "_fsdp_wrapped_module",
        "OptimizedModule": "_orig_mod",
        "CheckpointWrapper": "_checkpoint_wrapped_module",
    },
    launchers=("torchrun", "torch.distributed.run", "torch.distributed.launch"),
)
