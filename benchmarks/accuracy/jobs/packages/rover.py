"""Stable-Baselines3: PPO, in an environment that integrates its physics in Python."""

import math

import gymnasium
import numpy as np
from options import read_options
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

options = read_options()


class Rover(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, **kwargs):
        super().reset(seed=seed)
        self.state, self.age = (self.np_random.uniform(-1, 1), 0.0), 0
        return np.array(self.state, np.float32), {}

    def step(self, action):
        self.state = drive(*self.state, float(action) - 1)
        self.age += 1
        return np.array(self.state, np.float32), -abs(self.state[0]), False, self.age >= 200, {}


def drive(place, speed, push):
    tick = 0.05 / options.substeps
    for _ in range(options.substeps):
        speed += tick * (push - math.sin(place) - 0.1 * speed * abs(speed))
        place += tick * speed
    return place, speed


if options.processes:
    kind, arguments = SubprocVecEnv, {"start_method": "fork"}
else:
    kind, arguments = DummyVecEnv, {}
environments = make_vec_env(Rover, options.n_envs, vec_env_cls=kind, vec_env_kwargs=arguments)
model = PPO(
    "MlpPolicy",
    environments,
    n_steps=options.n_steps,
    batch_size=options.batch_size,
    n_epochs=10,
    policy_kwargs={"net_arch": [256, 256, 256]},
    device="cpu",
)
model.learn(100_000_000)
