"""Times Stable-Baselines3 on an environment that costs nothing, and prints one number.

Usage: sb3.py train MINIBATCH (steps a second), or sb3.py predict (microseconds).
Each is the best over the settings that do not change the work: threads, and environments in step.
"""

import sys
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

INPUTS, NODES, ROLLOUT, EPOCHS = 267, 24, 16384, 4


class Free(VecEnv):
    def __init__(self, count):
        self.render_mode = None
        super().__init__(count, gymnasium.spaces.Box(-1, 1, (INPUTS,)), gymnasium.spaces.Discrete(NODES))
        rng = np.random.default_rng(1)
        self.answer = rng.uniform(-1, 1, (count, INPUTS)).astype(np.float32), rng.random(count, np.float32), np.zeros(count, bool), [{}] * count

    def reset(self):
        return self.answer[0]

    def step_wait(self):
        return self.answer

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    step_async = close = set_attr = env_method = env_is_wrapped = lambda *_: None


def model(environments, minibatch):
    networks = {"net_arch": {"pi": [100, 100], "vf": [100, 100]}, "activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}}
    return PPO("MlpPolicy", Free(environments), n_steps=ROLLOUT // environments, batch_size=minibatch, n_epochs=EPOCHS, policy_kwargs=networks, device="cpu")


def seconds(work):
    work()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(threads):
    torch.set_num_threads(threads)
    if sys.argv[1] == "train":
        ppo = model(256, int(sys.argv[2]))
        return ROLLOUT / seconds(lambda: ppo.learn(ROLLOUT))
    ppo = model(1, 64)
    seen = ppo.env.reset()[0]
    return 1e6 / 5000 * seconds(lambda: [ppo.predict(seen, deterministic=True) for _ in range(5000)])


torch.distributions.Distribution.set_default_validate_args(False)
print((max if sys.argv[1] == "train" else min)(measure(threads) for threads in (1, 2)))
