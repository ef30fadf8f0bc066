import pytest

from trainmon.probes.masking.literals import without_literals
from trainmon.probes.masking.numbers import without_codes


def shown(source):
    lines = without_literals(source, parsed=True)
    return "\n".join(map(without_codes, lines, ["", *lines]))


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("connect(password=84629175, port=5432)", "connect(password=***, port=5432)"),
        ("passcode = 8462", "passcode = ***"),
        ("db_pass2: int = 8462", "db_pass2: int = ***"),
        ("API_KEYS = [8462, 9175]", "API_KEYS = [***, ***]"),
        ("apiKeys = (\n    8462,", "apiKeys = (\n    ***,"),
        ('config["pin"] = 8462', 'config["pin"] = ***'),
        ('{"passcode": 8462}, getenv("PIN", 8462)', '{"…": ***}, getenv("…", ***)'),
        ("login(84629175, 84_629_175, 0x5F3759DF, 8462.9175)", "login(…, …, …, …)"),
        ('f"{84629175}"', 'f"{…}"'),
    ],
)
def test_a_number_that_may_be_a_code_is_left_out(source, left):
    assert shown(source) == left


@pytest.mark.parametrize(
    "source",
    [
        "x = f(50257, 1_000_000, 1048576, 1e-12, 0.48145466, 250000.0, 0xFFFFFFFF, 0o644)",
        "torch.manual_seed(1234567); num_images = 1281167",
        "Config(max_tokens=512, key_dim=128, pad_token_id=50256, passes=3, pin_memory=1)",
        "key.view(128, 256) * x[key, 512] + resnet1234567",
        'run("finetune_lora", mode="cosine")',
    ],
)
def test_sizes_and_measures_are_kept(source):
    assert shown(source) == source
