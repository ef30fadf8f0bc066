import pytest

from trainmon.probes.source.syntax import read_syntax


def loop_of(source):
    syntax = read_syntax(source)
    return syntax.loops_at(max(syntax.headers))[-1]


@pytest.mark.parametrize(
    ("source", "does"),
    [
        ("for t in range(9):\n obs, r = envs.step(act(obs))", "rollout"),
        ("while more:\n pipe.send(a)\n obs = pipe.recv()", "rollout"),
        ("for b in data:\n loss = self.step(b)\n scheduler.step(loss)", None),
        ("with no_grad():\n for _ in n:\n  out = m(ids)\n  ids = out.argmax(-1)", "generation"),
        ("for _ in n:\n out = m(ids)\n ids = out.argmax(-1)", None),
        ("with no_grad():\n for x in n:\n  out = m(x)\n  k = k + out.argmax(-1)", None),
        ("while True:\n reply = requests.post(url)", "requests"),
    ],
)
def test_a_loops_body_shows_what_it_is_for(source, does):
    assert loop_of(source).does == does


@pytest.mark.parametrize(
    ("body", "sequential"),
    [
        ("last = delta[t] + decay * last", True),
        ("out = cell(x[t], h)\n h = out.tanh()", True),
        ("total = total + f(x[t])", False),
        ("a = x[t]\n a = a * 2\n y[t] = a", False),
    ],
)
def test_a_loop_over_time_is_told_from_one_over_rows(body, sequential):
    assert loop_of(f"for t in range(9):\n {body}").sequential == sequential


@pytest.mark.parametrize(
    ("header", "endless"),
    [("while True", True), ("for n in itertools.count()", True), ("while n < 9", False)],
)
def test_endless_loops(header, endless):
    assert loop_of(f"{header}:\n pass").endless == endless


@pytest.mark.parametrize(
    ("source", "held_out"),
    [("enumerate(self.holdoutLoader)", True), ("dev_set", True), ("train_loader", False)],
)
def test_a_loop_over_any_other_loader_may_validate(source, held_out):
    assert loop_of(f"for batch in {source}:\n net(batch)").held_out == held_out


@pytest.mark.parametrize(
    ("line", "does"),
    [
        ("h = cell.step(h)", None),
        ("out, h, c = cell.step(x, h, c)", None),
        ("h = worlds.step(actions)", "rollout"),
        ("h, reward, done = env.step(policy(h))", "rollout"),
        ("state, h, done, _ = env.step(action)", "rollout"),
    ],
)
def test_a_step_that_the_gradients_flow_through_is_no_environments(line, does):
    syntax = read_syntax(f"for t in range(9):\n {line}\nhead(h).backward()")
    assert (syntax.loops_at(2)[-1].does, 2 in syntax.operations) == (does, bool(does))


@pytest.mark.parametrize(
    ("line", "does"),
    [
        ("x = schedule.step(net(x, t), t, x)", None),
        ("y = integrator.step(y, dt)", None),
        ("data = env.step(data)", "rollout"),
        ("state, reward = env.step(state, action)", "rollout"),
    ],
)
def test_a_step_that_only_advances_its_state_is_no_environments(line, does):
    assert loop_of(f"for t in range(9):\n {line}").does == does


def test_a_model_that_is_called_for_no_result_may_feed_the_loss():
    syntax = read_syntax("for x in xs:\n net(x)\nreport(x)\nnet().backward()")
    assert (syntax.flows.get(2, "aside"), syntax.flows.get(3, "aside")) == (None, "aside")


@pytest.mark.parametrize(
    ("body", "shared"),
    [
        ("if phase == 'train':\n  loss.backward()", True),
        ("if self.checking:\n  score(loss)\n else:\n  loss.backward()", True),
        ("if n % 4 == 0:\n  loss.backward()", False),
        ("if len(memory) > least:\n  loss.backward()", False),
        ("if amp:\n  scaler.scale(loss).backward()\n else:\n  loss.backward()", False),
    ],
)
def test_a_loop_may_validate_if_a_test_from_outside_decides_on_backward(body, shared):
    assert loop_of(f"for n, x in data:\n loss = net(x)\n {body}").shared == shared
