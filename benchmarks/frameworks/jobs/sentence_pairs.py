"""Sentence Transformers, evaluating too often under its trainer, `fit` or `old_fit`."""

import json
from pathlib import Path

import words
from datasets import Dataset
from harness import next_request
from sentence_transformers import (
    InputExample,
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer import evaluation, losses
from torch.utils.data import DataLoader
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

request = next_request()
config = BertConfig(
    vocab_size=256,
    hidden_size=64,
    num_hidden_layers=2,
    num_attention_heads=2,
    intermediate_size=256,
)
BertModel(config).save_pretrained("bert")
PreTrainedTokenizerFast(tokenizer_object=words.tokenizer(), pad_token="[PAD]").save_pretrained(
    "bert"
)
model = SentenceTransformer("bert")
loss = losses.MultipleNegativesRankingLoss(model)
first, second = words.sentences(16_000), words.sentences(16_000, seed=1)
evaluator = evaluation.EmbeddingSimilarityEvaluator(first[:400], second[:400], list(range(400)))
for path in Path().glob("out/checkpoint-*/trainer_state.json"):
    path.write_text(json.dumps(json.loads(path.read_text()) | request.saved_settings))

if request.fault == "trainer":
    settings = {"eval_strategy": "steps", "eval_steps": 10, "save_steps": 60} | request.settings
    arguments = SentenceTransformerTrainingArguments("out", num_train_epochs=30, **settings)
    pairs = Dataset.from_dict({"anchor": first, "positive": second})
    trainer = SentenceTransformerTrainer(model, arguments, pairs, loss=loss, evaluator=evaluator)
    trainer.train(resume_from_checkpoint=request.resumes)
else:
    examples = [InputExample(texts=list(pair)) for pair in zip(first, second, strict=True)]
    settings = {"evaluation_steps": 10, "checkpoint_save_steps": 60} | request.settings
    settings |= {"resume_from_checkpoint": True} if request.resumes else {}
    fit = model.fit if request.fault == "fit" else model.old_fit
    fit([(DataLoader(examples, 8), loss)], evaluator, 30, checkpoint_path="out", **settings)
