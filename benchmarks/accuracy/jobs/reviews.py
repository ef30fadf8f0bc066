"""A Hugging Face Trainer that tokenizes whole reviews in its own process, then truncates them."""

import re
import sys
import zlib

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

MAX_LENGTH, VOCABULARY = 64, 2000


def tokenize(text):
    return [zlib.crc32(word.encode()) % VOCABULARY for word in re.findall(r"\w+", text)]


class Reviews(torch.utils.data.Dataset):
    text = "The plot drags, but the acting is superb and the score stays with you. " * 450

    def __init__(self):
        self.tokenized_ahead = tokenize(self.text) if "--fixed" in sys.argv else None

    def __len__(self):
        return 40_000

    def __getitem__(self, i):
        ids = self.tokenized_ahead or tokenize(self.text)
        return {"input_ids": torch.tensor(ids[:MAX_LENGTH]), "labels": i % 2}


def main():
    torch.set_num_threads(1)
    config = BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=512,
    )
    arguments = TrainingArguments(
        output_dir="out",
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        num_train_epochs=10_000,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
    )
    Trainer(BertForSequenceClassification(config), arguments, train_dataset=Reviews()).train()


if __name__ == "__main__":
    main()
