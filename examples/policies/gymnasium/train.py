"""Trains a policy with PyTorch against `verge sim --env`, and exports it for Verge.

Usage: python train.py OUT_DIR [FLAGS OF verge sim]. It needs gymnasium, torch and onnx.
"""

import json
import pathlib
import subprocess
import sys

import gymnasium
import numpy as np
import torch

ELIGIBLE, CLOUD, FINISH_S, ADDED_ENERGY_J, FULL_ENERGY_J = 0, 1, 19, 21, 22  # see docs/observation.md


class VergeEnv(gymnasium.Env):
    """An action is a node. It must be eligible."""

    def __init__(self, *flags):
        self.sim = subprocess.Popen(["verge", "sim", "--env", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        about = json.loads(self.sim.stdout.readline())
        shapes = {"task": (1, about["task_columns"]), "nodes": (len(about["nodes"]), about["node_columns"])}
        self.observation_space = gymnasium.spaces.Dict({k: gymnasium.spaces.Box(-np.inf, np.inf, s) for k, s in shapes.items()})
        self.action_space = gymnasium.spaces.Discrete(len(about["nodes"]))

    def call(self, **request):
        print(json.dumps(request), file=self.sim.stdin, flush=True)
        answer = json.loads(self.sim.stdout.readline())
        if "error" in answer:
            raise ValueError(answer["error"])
        if not answer["done"]:
            self.seen = {"task": np.float32([answer.pop("task")]), "nodes": np.float32(answer.pop("nodes"))}
        return answer

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        answer = self.call(reset=int(self.np_random.integers(1 << 31)))
        return self.seen, answer

    def step(self, action):
        answer = self.call(step=int(action))
        return self.seen, answer["reward"], answer["done"], False, answer

    def close(self):
        self.sim.communicate()


class NodeActor(torch.nn.Module):
    """Scores each node by three logarithms. Scaling its inputs is the graph's own job."""

    def __init__(self):
        super().__init__()
        self.score = torch.nn.Linear(3, 1, bias=False)

    def forward(self, nodes):
        return self.score(torch.log(1 + nodes[:, [FINISH_S, ADDED_ENERGY_J, FULL_ENERGY_J]]))


class TierActor(torch.nn.Module):
    """Gives each tier the best score of its eligible nodes."""

    def forward(self, nodes, node_scores):
        eligible, cloud = nodes[:, ELIGIBLE : ELIGIBLE + 1], nodes[:, CLOUD : CLOUD + 1]
        member = eligible * torch.cat([1 - cloud, cloud], dim=1)
        return (node_scores - 1e6 * (1 - member)).amax(dim=0, keepdim=True)


def play(env, actor, weights, seed):
    actor.score.weight.copy_(weights)
    (seen, _), total, done = env.reset(seed=seed), 0, False
    while not done:
        nodes = torch.from_numpy(seen["nodes"])
        scores = actor(nodes)[:, 0].masked_fill(nodes[:, ELIGIBLE] == 0, -torch.inf)
        seen, reward, done, _, _ = env.step(scores.argmax())
        total += reward
    return total


@torch.no_grad()
def main(out, *flags):
    torch.manual_seed(1)
    env, actor = VergeEnv(*(flags or ["--count", "150"])), NodeActor()
    mean, spread = torch.zeros(1, 3), torch.ones(1, 3)
    for generation in range(6):  # the cross-entropy method
        tried = mean + spread * torch.randn(16, 1, 3)
        totals = torch.tensor([play(env, actor, weights, generation) for weights in tried])
        best = tried[totals.topk(4).indices]
        mean, spread = best.mean(0), best.std(0) + 0.05
        print(f"generation {generation}: best return {totals.max():.0f}")
    actor.score.weight.copy_(mean)
    nodes = torch.from_numpy(env.seen["nodes"])
    env.close()

    out = pathlib.Path(out)
    out.mkdir(exist_ok=True)
    for file, model, inputs, output in [
        ("node.onnx", actor, {"nodes": nodes}, "node_scores"),
        ("tier.onnx", TierActor(), {"nodes": nodes, "node_scores": actor(nodes)}, "tier_scores"),
    ]:
        any_size = {name: {0: "node_count"} for name in [*inputs, output] if name != "tier_scores"}
        torch.onnx.export(model, tuple(inputs.values()), out / file, input_names=list(inputs), output_names=[output],
                          dynamic_axes=any_size, opset_version=17, dynamo=False)
    (out / "manifest.json").write_text(json.dumps({"format": 1, "observation_version": 1}))


if __name__ == "__main__":
    main(*sys.argv[1:])
