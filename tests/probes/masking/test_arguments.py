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
from trainmon.probes.masking.arguments import shown_command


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
        "ray::Trainer.train",
        "python3.11 -i",
    ],
)
def test_what_is_harmless_is_kept(command):
    assert shown(*shlex.split(command)) == command


@pytest.mark.parametrize(
    ("given", "left"),
    [
        (
            "a.py wandb.id=X +logger={token:X} --db X -pX X",
            "a.py wandb.id=… +logger=… --db … -p… …",
        ),
        ("a.py --password 84629175 --db-pass=8462", "a.py --password *** --db-pass=***"),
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
