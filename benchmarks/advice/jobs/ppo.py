"""Stable-Baselines3's PPO."""

from serving import serve
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env


def train(run):
    environments = make_vec_env("CartPole-v1", **run.take("n_envs"))
    if run.resume_from:
        model = PPO.load(run.resume_from, environments, **run.saved)
    else:
        model = PPO("MlpPolicy", environments, batch_size=32, n_epochs=1, **run.arguments)
    run.watched(next(model.policy.parameters()))
    model.learn(128, reset_num_timesteps=not run.resume_from)
    run.checkpoint = run.folder / "model.zip"
    model.save(run.checkpoint)
    buffer = model.rollout_buffer
    run.facts = {"environments": buffer.n_envs, "rollout": buffer.n_envs * buffer.buffer_size}


serve(train)
