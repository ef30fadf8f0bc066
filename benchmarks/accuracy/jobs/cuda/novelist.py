"""A language model under the Hugging Face Trainer, with its defaults."""

import tempfile

import torch
from sizing import shrunk
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

WIDTH, WORDS = shrunk(1024), 2000


class Chapters(torch.utils.data.Dataset):
    def __init__(self):
        self.tokens = torch.randint(WORDS, (1000, shrunk(1024)))

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        tokens = self.tokens[index % len(self.tokens)]
        return {"input_ids": tokens, "labels": tokens}


config = LlamaConfig(
    vocab_size=WORDS,
    hidden_size=WIDTH,
    intermediate_size=4 * WIDTH,
    num_hidden_layers=6,
    num_attention_heads=8,
)
arguments = TrainingArguments(tempfile.mkdtemp(), per_device_train_batch_size=16, report_to=[])
Trainer(LlamaForCausalLM(config), arguments, train_dataset=Chapters()).train()
