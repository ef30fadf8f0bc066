import pytest

from trainmon.probes.source.syntax import read_syntax

# Each line ends with the flow that it has.
PROGRAMS = {
    "plain": """
for x, y in loader:  # backward
    out = model(x)  # backward
    shown = histogram(out)  # aside
    parts = []  # backward
    for t in range(3):
        parts.append(head(state))  # backward
        state = cell(out, state)  # backward
    x, y = get_batch()  # aside
    with autocast():
        loss = sum(parts)  # backward
    scaler.scale(loss).backward()  # backward
    best = evaluate(model)  # aside
""",
    "through a helper": """
def update(self, loss):
    loss.backward()  # backward
def fit(self):
    self.value = self.policy.evaluate_actions(obs)  # backward
    score = self.policy.evaluate(obs)  # aside
    self.score = self.policy.evaluate(obs)  # None
    self.update(-self.value)  # backward
""",
    "by a framework": """
def training_step(self, batch):
    loss = self.log_weights(batch)  # result
    self.log_images(batch)  # aside
    return {"loss": loss}  # result
""",
    "in eval mode": """
def train():
    teacher.eval()
    target = teacher(x)  # backward
    criterion(model(x), target).backward()  # backward
    if not quick:
        model.eval()
        output = model(x)  # evaluation
    model.train()
    warm = model(x)  # aside
    return output  # result
def features(self, x):
    self.encoder.eval()
    return self.encoder(x)  # result
""",
    "with names that are used again": """
for epoch in range(9):
    for x in held_out:  # aside
        out = model(x)  # aside
    for x in loader:  # backward
        out = model(x, hidden)  # backward
        out.sum().backward()  # backward
        hidden = model.advance(x)  # None
        out = model(x)  # aside
""",
    "by side effects": """
def optimise(self):
    self.forward()  # None
    draw(self.generator(noise))  # aside
    self.total_loss().backward()  # backward
""",
    "with a scaler of its own": """
loss = model(samples)  # backward
loss_scaler(loss, optimizer)  # backward
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_line_knows_where_its_values_go(name):
    syntax, lines = read_syntax(PROGRAMS[name]), enumerate(PROGRAMS[name].split("\n"), 1)
    expected = {number: text.partition("# ")[2] for number, text in lines if "#" in text}
    assert {number: str(syntax.flow_at(number)) for number in expected} == expected


def test_a_line_that_was_seen_to_train_is_fed_like_backward():
    source = "for _ in range(9):\n games = play(net)\n score = match(net)\n coach.fit(games)"
    assert [read_syntax(source).flow_at(line) for line in (2, 3)] == ["aside", "aside"]
    assert [read_syntax(source, {4}).flow_at(line) for line in (2, 3)] == ["backward", "aside"]
