"""TDCSS's training step in eager PyTorch, with the layers, losses and optimizers that `tdcss_speed` describes."""

import json
import math
import sys
import time
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, normalize, relu


def perceptron(widths: list[int], activation: type[nn.Module]) -> nn.Module:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


class Peer(nn.Module):
    def __init__(self, plan: dict) -> None:
        super().__init__()
        self.plan = plan
        for name, widths in plan["networks"].items():
            self.add_module(name, perceptron(widths, nn.LeakyReLU if name == "identifier" else nn.ReLU))
        self.classes = normalize(torch.randn(plan["classes"], plan["networks"]["classifier"][-1]))
        self.matrix = torch.randn(plan["feature_width"], plan["networks"]["extractor"][0])
        self.optimizers = {
            (stage, player): torch.optim.AdamW(
                self.weights_of(player), plan["rate"], weight_decay=plan["decay"], fused=plan["fused"]
            )
            for stage, players in enumerate(plan["objectives"])
            for player in players
        }

    def weights_of(self, player: str) -> list[Tensor]:
        parts = ["extractor", "correlated", "independent"] if player == "encoder" else [player]
        return [weight for part in parts for weight in getattr(self, part).parameters()]

    def extract(self, features: Tensor) -> Tensor:
        return dropout(relu(self.extractor(features)), self.plan["dropout"])

    def logits(self, factor: Tensor, classes: Tensor) -> Tensor:
        embedding = self.classifier(factor)
        return (self.plan["scale"] * normalize(embedding) if self.plan["cosine"] else embedding) @ classes.T

    def soft_labels(self, targets: Tensor, classes: Tensor) -> Tensor:
        return (classes[targets] @ classes.T / self.plan["softness"]).softmax(1)

    def stage_one(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Every row is a source and goes to its neighbour's class, which spares the peer the draw of roles."""
        classes, targets = self.classes[: self.plan["seen"]], labels.roll(1)
        extracted = self.extract(features)
        h_cor, h_ind = self.correlated(extracted), self.independent(extracted)
        guess = self.adversary(h_ind) if self.plan["own_adversary"] else self.logits(h_ind, classes)
        rebuilt = self.reconstructor(torch.cat([h_cor, h_ind], 1))
        first, second = judged(h_cor), judged(h_ind)
        joint, apart = (self.critic(torch.cat([first, other], 1)) for other in (second, second.roll(1, 0)))
        differences = classes[targets] - classes[labels]
        centre, offset = h_cor + self.centre_converter(differences), self.edge_converter(differences)
        if self.plan["edge_reach"]:
            offset = self.plan["edge_reach"] * h_cor.norm(dim=1, keepdim=True) * normalize(offset)
        on_centre, on_edge = self.logits(centre, classes), self.logits(h_cor + offset, classes)
        verdict, real = self.identifier(judged(centre)), torch.ones_like(labels)
        return {
            "classify": cross_entropy(self.logits(h_cor, classes), labels),
            "classify_independent": cross_entropy(guess, labels),
            "confuse": -cross_entropy(guess, guess.softmax(1)),
            "reconstruct": (rebuilt - features).square().mean() / features.square().mean(),
            "mutual_information": (
                bound := joint.mean() - apart.flatten().logsumexp(0) + math.log(len(labels))
            ),
            "dependence": bound.relu(),
            "centre_as_target": cross_entropy(on_centre, targets),
            "transfer": cross_entropy(on_centre, self.soft_labels(targets, classes)),
            "fool": cross_entropy(verdict, real),
            "discriminate": cross_entropy(verdict, 1 - real) + cross_entropy(self.identifier(first), real),
            "edge_as_target": cross_entropy(on_edge, targets),
            "edge_as_source": cross_entropy(on_edge, labels),
        }

    def stage_two(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        targets = torch.randint_like(labels, self.plan["seen"], len(self.classes))
        with torch.no_grad():
            h_cor = self.correlated(self.extract(features))
        centre = h_cor + self.centre_converter(self.classes[targets] - self.classes[labels])
        logits = self.logits(centre, self.classes)
        return {
            "unseen_transfer": cross_entropy(logits, self.soft_labels(targets, self.classes)),
            "unseen_as_target": cross_entropy(logits, targets),
        }

    def play(self, stage: int, losses: dict[str, Tensor]) -> None:
        for player, row in self.plan["objectives"][stage].items():
            total = sum(weight * losses[name] for name, weight in row.items() if weight)
            self.optimizers[stage, player].zero_grad()
            total.backward(inputs=self.weights_of(player), retain_graph=True)
        for player in self.plan["objectives"][stage]:
            self.optimizers[stage, player].step()

    def step(self, features: Tensor, labels: Tensor) -> None:
        if self.plan["components"]:
            features = (normalize(features) - self.matrix[:, 0]) @ self.matrix
        batches = list(
            zip(features.chunk(self.plan["rounds"]), labels.chunk(self.plan["rounds"]), strict=True)
        )
        for batch in batches:
            self.play(0, self.stage_one(*batch))
        self.play(1, self.stage_two(*batches[0]))


def judged(factor: Tensor) -> Tensor:
    return normalize(factor) * factor.shape[1] ** 0.5


def seconds_a_step(plan: dict) -> list[float]:
    peer, times = Peer(plan), []
    for _ in range(plan["steps"]):
        features = torch.rand(plan["rows"], plan["feature_width"])
        labels = torch.randint(plan["seen"], (plan["rows"],))
        started = time.perf_counter()
        peer.step(features, labels)
        times.append(time.perf_counter() - started)
    return times


if __name__ == "__main__":
    print(json.dumps({"version": torch.__version__, "seconds": seconds_a_step(json.loads(sys.argv[1]))}))
