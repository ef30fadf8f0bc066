"""Fine-tuning under Accelerate with gradient accumulation, which frees memory after each update."""

import gc
import sys

import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from tqdm.auto import tqdm


def flush():
    gc.collect()
    torch.cuda.empty_cache()


def finetune(flush_often):
    torch.set_num_threads(1)
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=8)
    examples = TensorDataset(torch.randint(800, (9600, 96)), torch.randint(800, (9600, 96)))
    model = nn.Sequential(
        nn.Embedding(800, 256), nn.Linear(256, 1024), nn.SiLU(), nn.Linear(1024, 800)
    )
    model, optimizer, train_dataloader = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), DataLoader(examples, batch_size=6)
    )
    while True:
        for step, (prompt, answer) in enumerate(tqdm(train_dataloader)):
            with accelerator.accumulate(model):
                loss = nn.functional.cross_entropy(model(prompt).flatten(0, 1), answer.flatten())
                accelerator.backward(loss)
                if accelerator.sync_gradients:
                    accelerator.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                optimizer.zero_grad()
            if flush_often and accelerator.sync_gradients:
                flush()
            if step % 400 == 0:
                accelerator.print(loss.item())


if __name__ == "__main__":
    finetune(flush_often="--fixed" not in sys.argv)
