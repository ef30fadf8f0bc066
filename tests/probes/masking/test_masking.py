"""The second pass, by pattern."""

import pytest

from trainmon.probes.masking.patterns import mask_source


@pytest.mark.parametrize(
    "line",
    [
        'model = load("m", token="S3CRET")',
        "os.environ['AWS_SECRET_ACCESS_KEY'] = 'S3CRET'",
        'get(url, headers={"Authorization": "Bearer S3CRET"})',
        'wandb.login(key="S3CRET")',
        'key = os.getenv("OPENAI_API_KEY", "S3CRET")',
        'parser.add_argument("--hf-token", type=str, default="S3CRET")',
        'hf_token: str | None = "S3CRET"',
        "# password: S3CRET",
        'os.system("HF_TOKEN=S3CRET python upload.py")',
        f'login("S3CRET{"0a" * 17}")',
        f"    S3CRET{'aB/+' * 15}",
    ],
)
def test_secrets_in_source_are_masked(line):
    assert "S3CRET" not in mask_source(line)


def test_a_secret_on_a_line_of_its_own_is_masked():
    assert mask_source('    "S3CRET"', before="API_KEY = (") == '    "***"'


@pytest.mark.parametrize(
    "line",
    [
        "token = tokens[i]",
        'pad = tokenizer.get("pad_token_id", 0)',
        'for name in ("bos_token", "eos_token"):',
        'net = load("/data/checkpoints/resnet50_imagenet1k_v2_finetuned_2026.pt")',
    ],
)
def test_ordinary_source_is_kept(line):
    assert mask_source(line) == line
