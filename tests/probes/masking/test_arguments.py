import os
import shlex
import sys
import threading

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainmon.probes.linux.paths import existing_for
from trainmon.probes.linux.target import find_target
from trainmon.probes.masking.arguments import all_but_numbers, shown_command, words_of


def shown(*arguments):
    return shown_command(arguments, lambda _: {"/data/my set", "conf.yaml", "/bin/torchrun"})


@pytest.mark.parametrize(
    "command",
    [
        "python -u train.py --lr 3e-4 --gpus 0,1 --amp true -b 32 --offset -1 --max_tokens=512",
        "python /bin/torchrun --nproc-per-node=2 --standalone -m lab.train --config conf.yaml",
        "python run.py --model_name_or_path meta-llama/Llama-3.1-8B --precision=bf16-mixed --fp16",
        "python run.py model=resnet50 +trainer.max_epochs=3 data.root=conf.yaml '/data/my set'",
        "python -m ipykernel_launcher -f conf.yaml",
        "accelerate launch train.py --tokenizer gpt2",
        "python run.py --amp trainer.val_check_interval=0.5 --report-to wandb",
        "python /env/bin/litgpt finetune_lora --data JSON --train.max_tokens 12345678",
        "python /env/bin/lab calibrate --mode cosine_with_restarts stage=sft",
        "python main.py pretrain --seed 1234567 --warm 250000 --buffer 1048576 --vocab 50257",
        "python a.py --use-auth-token True --pin-memory 1 --num-passes 3 --mean 0.48145466",
        "ray::Trainer.train",
        "python3.11 -i",
    ],
)
def test_what_is_harmless_is_kept(command):
    assert shown(*shlex.split(command)) == command
    assert shown_command(words_of(command), all_but_numbers) == command


@pytest.mark.parametrize(
    ("given", "left"),
    [
        (
            "a.py wandb.id=X +logger={token:X} --db X -pX X",
            "a.py wandb.id=… +logger=… --db … -p… …",
        ),
        ("a.py --password 84629175 --db-pass=8462", "a.py --password *** --db-pass=***"),
        ("a.py --passcode 8462 --db-pass2 8462", "a.py --passcode *** --db-pass2 ***"),
        ("a.py --api-keys 8462,9175 8462 --n 8462", "a.py --api-keys *** *** --n 8462"),
        ("a.py db.pins=[8462] --secret-seed=8462", "a.py db.pins=*** --secret-seed=***"),
        ("a.py 84629175 --db 846291 a.b=84_629_175", "a.py … --db … a.b=…"),
        ("a.py --id=84629175 +a.b=1,84629175", "a.py --id=… +a.b=…"),
        ("a.py swordfish --db swordfish --api-keys train", "a.py … --db … --api-keys …"),
        ("/env/bin/lab login swordfish", "/env/bin/lab login …"),
        ("a.py --data https://me:X@host/x /no/such", "a.py --data https://… …"),
        ("a.py --db abc=def YWJj== --model https://X", "a.py --db … … --model https://…"),
        ("a.py --workers X eval_steps=X", "a.py --workers … eval_steps=…"),
        ("a.py -m X --salt X.py", "a.py -m … --salt …"),
        (f"a.py --model hf_{'a' * 30}", "a.py --model ***"),
        ("-mipykernel_launcher", "-m…ipykernel…"),
        ("-c 'login(X)' X", "-c … …"),
        ("-c 'from ipykernel import kernelapp; X'", "-c …ipykernel…"),
    ],
)
def test_the_rest_is_left_out(given, left):
    assert shown("python", *shlex.split(given)) == f"python {left}"


def test_a_glob_is_cut_short_before_its_files_are_looked_for():
    asked = []
    words = ["python", "a.py", "--files", *(f"/d/{n}" for n in range(20_000)), "--lr", "0.1"]
    command = shown_command(words, lambda paths: asked.extend(paths) or paths)
    assert command == "python a.py --files /d/0 /d/1 /d/2 /d/3 …[+19996] --lr 0.1"
    assert len(asked) < 20
    assert shown_command(words_of(command), all_but_numbers) == command


@pytest.mark.parametrize("word", ["--file=/d/x", "-v", f"--file=/{'d' * 4000}"], ids=range(3))
def test_any_long_command_is_bounded_and_says_how_much_is_left_out(word):
    command = shown_command(["python", *[word] * 20_000], lambda paths: paths)
    *kept, more = command.split()
    assert len(command) <= 3000
    assert more == f"…[+{20_001 - len(kept)}]"
    assert shown_command(words_of(command), all_but_numbers) == command


def test_a_title_is_split_into_words():
    assert shown("trainer: a.py --db X lr=0.1") == "trainer: … --db … lr=0.1"


PROGRAMS = ["python a.py", "python", "python -m lab", "bash", "/bin/torchrun --standalone"]
PLACES = [
    "{}",
    "--db\0{}",
    "--db={}",
    "-p{}",
    "-c\0{}",
    "a.b={}",
    "+a={{b:{}}}",
    "s3://{}@b",
    "--\0{}",
]
NOISE = st.text("ab1=-_./:, '\"\n", max_size=4)


@settings(max_examples=400)
@given(st.sampled_from(PROGRAMS), st.sampled_from(PLACES), NOISE, NOISE, st.booleans())
def test_a_secret_in_any_value_is_left_out(program, place, before, after, as_title):
    words = [*program.split(), *place.format(f"{before}Zq7Xk{after}").split("\0")]
    assert "q7Xk" not in shown(*([" ".join(words)] if as_title else words))


@given(st.lists(st.text(st.characters(exclude_categories=())), min_size=1))
def test_any_text_becomes_printable_json(words):
    text = shown_command(words, set)
    assert msgspec.json.decode(msgspec.json.encode(text)).isprintable()


def test_paths_are_those_of_the_job_and_it_stays_equal_to_itself(launch):
    code = "open('mine', 'w'); print('ready', flush=True); import signal; signal.pause()"
    job = launch(sys.executable, "-c", code, "mine", "later", "pyproject.toml").ready()
    first = find_target(job.pid).describe()
    (job.folder / "later").touch()
    assert first.command.endswith(" -c … mine … …")
    assert find_target(job.pid).describe() == first


def test_a_path_that_hangs_counts_as_missing(monkeypatch, request):
    answered = threading.Event()
    request.addfinalizer(answered.set)
    monkeypatch.setattr("os.path.lexists", lambda path: "dead" not in path or answered.wait())
    assert existing_for(os.getpid(), ["/tmp", "/dead"]) == {"/tmp"}
