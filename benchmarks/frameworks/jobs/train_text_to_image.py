"""A loop with the name, flags and variables that diffusers' example scripts have."""

import argparse
import math
from pathlib import Path

import torch
from accelerate import Accelerator
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel
from harness import next_request
from torch.utils.data import DataLoader


def main(args):
    accelerator, schedule = Accelerator(mixed_precision=args.mixed_precision), DDPMScheduler()
    unet = UNet2DModel(
        sample_size=16,
        block_out_channels=(32,),
        layers_per_block=1,
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
    )
    loader = DataLoader(torch.rand(32, 3, 16, 16), 4, num_workers=args.dataloader_num_workers)
    optimizer = torch.optim.AdamW(unet.parameters())
    unet, optimizer, loader = accelerator.prepare(unet, optimizer, loader)
    global_step = 0
    if args.resume_from_checkpoint:
        accelerator.load_state(first := min(Path().glob("checkpoint-*")))
        global_step = int(first.name.partition("-")[2])
    args.num_train_epochs = math.ceil(args.max_train_steps / len(loader))
    for epoch in range(global_step // len(loader), args.num_train_epochs):
        for images in loader:
            noise, times = torch.randn_like(images), torch.randint(1000, (len(images),))
            guess = unet(schedule.add_noise(images, noise, times), times).sample
            accelerator.backward(torch.nn.functional.mse_loss(guess, noise))
            optimizer.step()
            optimizer.zero_grad()
            global_step += 1
            if global_step % args.checkpointing_steps == 0:
                accelerator.save_state(f"checkpoint-{global_step:06}")
            if global_step >= args.max_train_steps:
                break
        if epoch % args.validation_epochs == 0:
            pipeline = DDPMPipeline(accelerator.unwrap_model(unet), DDPMScheduler())
            pipeline(batch_size=4, num_inference_steps=20)  # The fault.


request = next_request()
parser = argparse.ArgumentParser()
parser.add_argument("--dataloader_num_workers", type=int, default=0)
parser.add_argument("--checkpointing_steps", type=int, default=64)
parser.add_argument("--validation_epochs", type=int, default=2)
parser.add_argument("--max_train_steps", type=int, default=50_003)
parser.add_argument("--mixed_precision")
parser.add_argument("--resume_from_checkpoint")
main(parser.parse_args(request.flags + ["--resume_from_checkpoint", "first"] * request.resumes))
