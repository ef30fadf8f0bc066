"""Which variables hold a loss, where its tensor is on a GPU."""

import ast

import pytest

from trainmon.probes.source.losses import LossNames, losses_in


@pytest.mark.parametrize(
    "step",
    [
        "cost.backward()",
        "scaler.scale(cost).backward()",
        "engine.backward(cost)",
        "(cost / 4).backward()",
    ],
)
def test_the_loss_is_what_goes_to_backward(step):
    assert losses_in(ast.parse(f"def fit():\n    {step}")) == {"fit": LossNames("cost", ())}


def test_its_copies_on_the_host_count_but_no_sum_does():
    source = """
loss.backward()
total += loss.item()
total = total + loss.item()
latest = loss.detach().cpu().item() * accumulation
history.append(float(loss))
meter.update(loss.item(), 32)
accuracy = hits.item()
"""
    assert losses_in(ast.parse(source))["<module>"].copies == ("latest", "history[-1]", "meter.val")
