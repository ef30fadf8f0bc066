import pytest

from trainmon.probes.training.batches import Batch, Rows, lengths_by_value
from trainmon.probes.training.tokens import Calls, tokens_of


@pytest.mark.parametrize(
    ("rows", "real"),
    [
        ([[5, 6, 0, 0, 0, 0], [7, 8, 9, 4, 3, 2]], 8),
        ([[9, 9, 9, 9, 5, 6], [9, 9, 1, 4, 3, 2]], 6),
        ([[1, 1, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1]], 8),
        ([[1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1]], 12),
        ([[1, 5, 6, 7, 8, 2], [1, 8, 9, 4, 3, 2]], 12),
        ([[0, 0, 3, 0, 0, 0], [0, 4, 0, 0, 7, 0]], 12),
    ],
    ids=["right", "left", "one word", "constant", "marks at the ends", "sparse categories"],
)
def test_padding_by_its_value(rows, real):
    assert lengths_by_value([value for row in rows for value in row], 6)[0] == real


def test_a_mask_that_cannot_be_read_gives_neither_tokens_nor_padding():
    tokens = tokens_of([Batch((Rows(8, 64, None, "mask", True),))] * 9, Calls(None), True, True)
    assert (tokens.per_batch, tokens.padding) == (None, None)


def test_a_tables_categories_are_no_tokens():
    batch = Batch((Rows(8, 26, (208, 26), "pad value", False),))
    assert tokens_of([batch] * 9, Calls(None), False, True) is None
