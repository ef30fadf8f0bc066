import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainmon.probes.masking import mask_command, mask_text


@pytest.mark.parametrize(
    "arguments",
    [
        ["--hf-token", "S3CRET"],
        ["--wandb_api_key=S3CRET"],
        ["db.password=S3CRET and more S3CRET"],
        ["--data", "https://me:S3CRET@host/x"],
        ["--data", "https://host/x?sig=S3CRET&v=1"],
        ["sh", "-c", "HF_TOKEN=S3CRET python x.py --secret S3CRET"],
        ["hf_S3CRET" + "a" * 30],
    ],
)
def test_secrets_in_arguments_are_masked(arguments):
    assert "S3CRET" not in mask_command(["python", *arguments])


@pytest.mark.parametrize(
    "line",
    [
        'model = load("m", token="S3CRET")',
        "os.environ['AWS_SECRET_ACCESS_KEY'] = 'S3CRET'",
        'get(url, headers={"Authorization": "Bearer S3CRET"})',
        'wandb.login(key="S3CRET")',
    ],
)
def test_secrets_in_source_are_masked(line):
    assert "S3CRET" not in mask_text(line)


def test_ordinary_text_is_kept():
    command = ["python", "x.py", "--tokenizer", "gpt2", "--max_tokens=512", "--dir", "[/data/x]"]
    assert mask_command(command) == " ".join(command)
    assert mask_text("token = tokens[i]") == "token = tokens[i]"


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_becomes_printable_json(text):
    assert msgspec.json.decode(msgspec.json.encode(mask_command([text]))).isprintable()
