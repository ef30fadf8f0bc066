"""LitGPT's own command line, on a tiny model that validates too often."""

import json
import sys
from pathlib import Path

import torch
import words
from harness import next_request
from litgpt import GPT, Config
from litgpt.__main__ import main
from litgpt.utils import save_config

request = next_request()
base = Path("base").absolute()
base.mkdir(exist_ok=True)
config = Config(name="tiny", n_layer=2, n_head=2, n_embd=64, block_size=256, padded_vocab_size=256)
save_config(config, base)
torch.save(GPT(config).state_dict(), base / "lit_model.pth")
words.tokenizer().save(str(base / "tokenizer.json"))
(base / "tokenizer_config.json").write_text(
    json.dumps({"eos_token": "[EOS]", "tokenizer_class": "Words"})
)
rows = [{"instruction": each, "output": each} for each in words.sentences(1000)]
Path("rows.json").write_text(json.dumps(rows))

flags = f"""
    finetune_full {base} --precision 32-true --resume {request.resumes}
    --data JSON --data.json_path rows.json --data.val_split_fraction 0.2 --data.num_workers 0
    --train.epochs 400 --train.global_batch_size 4 --train.micro_batch_size 4
    --train.save_interval 60 --train.log_interval 50 --eval.interval 20 --eval.max_new_tokens 8
"""
sys.argv = ["litgpt", *flags.split(), *request.flags]
main()
