import random
import string

import pytest

from trainmon.probes.masking.names import shown_name

NAMES = """0 19999 encoder q_proj fc1 conv3x3 Conv2d_1a_3x3 LayerNorm Conv2dNormActivation LSTMCell
lora_A seq2seq head_1024 en-US <user___rates___movie> DenseReluDense _orig_mod input_ids"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_name_of_words_and_small_numbers_is_kept(name):
    assert shown_name(name) == name


@pytest.mark.parametrize(
    "name",
    ["84629175", "1234-5678-9012", "Zq7Xk", "S3CRETx9", "me@lab.org", "pw=abc", "a\n", "xkqjzvwp"],
)
def test_any_other_name_is_hidden(name):
    assert shown_name(name) == "…"


@pytest.mark.parametrize("letters", [string.hexdigits[:16], string.ascii_letters + string.digits])
def test_random_keys_are_hidden(letters):
    chance = random.Random(0)
    assert {shown_name("".join(chance.choices(letters, k=20))) for _ in range(1000)} == {"…"}
