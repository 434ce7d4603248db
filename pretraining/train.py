"""Rebuild the shipped weights: `python -m pretraining.train`. Run it again to resume."""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn

from pretraining.objectives import Episodes, Recordings
from skts2vec.model.layers import RowEncoder
from skts2vec.model.optimizer import AveragedAdamW, Checkpoint
from skts2vec.model.weights import Weights, plain_encoder
from skts2vec.storage.files import write_atomically
from skts2vec.storage.pretrained import CONFIG, FILE

LOSS_WEIGHTS = {
    "rich": 1,
    "max": 0.6,
    "centroids": 0.2,
    "ridge": 1,
    "shared head": 0.5,
    "events": 0.1,
}
LEARNING_RATE, HEAD_LEARNING_RATE, WARM_UP_STEPS = 1e-3, 3e-3, 200
AVERAGED_STEPS, STEPS_BETWEEN_SAVES = 300, 500
RECORDING_EVERY = 3


def channels_last(conv: nn.Conv1d, x: Tensor) -> Tensor:
    """The same convolution, in the memory order for which oneDNN is fastest."""
    dilation, weight = conv.dilation[0], conv.weight[:, :, None]
    if weight.shape[3] == 3 and dilation < x.shape[2]:
        return torch.conv2d(
            x.mT[:, None].permute(0, 3, 1, 2), weight, conv.bias, 1, (0, dilation), (1, dilation)
        ).squeeze(2)
    centre = weight.narrow(3, weight.shape[3] // 2, 1)  # the other taps would only meet padding
    return torch.conv2d(x.mT[:, None].permute(0, 3, 1, 2), centre, conv.bias).squeeze(2)


class Pretraining:
    """Every draw is keyed by the seed and the step, so a resumed run equals an unbroken one."""

    def __init__(self, folder: Path, seed: int, device: str) -> None:
        self.path, self.seed = folder / "state.pt", seed
        self.heads = nn.ModuleList([Episodes(), Recordings(CONFIG.output_dims)]).to(device)
        self.head_optimizer = torch.optim.Adam(self.heads.parameters())
        start, checkpoint = Weights.random(CONFIG, np.random.default_rng(seed)).tensor(), None
        if self.path.exists():
            state = torch.load(self.path, map_location="cpu")
            start, checkpoint = (
                state["average"],
                Checkpoint(state["step"], state["buffers"].numpy()),
            )
            self.heads.load_state_dict(state["heads"])
            self.head_optimizer.load_state_dict(state["head_optimizer"])
        self.optimizer = AveragedAdamW(start.to(device), checkpoint, AVERAGED_STEPS)
        self.encoder = plain_encoder(CONFIG, self.optimizer.weights, self.optimizer.grad)
        for conv in self.encoder.modules():
            if isinstance(conv, nn.Conv1d):
                conv.forward = partial(channels_last, conv)

    def step(self, n_steps: int) -> dict[str, float]:
        optimizer, (episodes, recordings) = self.optimizer, self.heads
        step = optimizer.n_steps
        rng = np.random.default_rng([self.seed, step])
        losses = self._descend(episodes(self.encoder, rng))
        if step % RECORDING_EVERY == 0:
            first, rows = optimizer.grad.clone(), self._rows()
            optimizer.grad.zero_()
            losses |= self._descend(recordings(rows, rng))
            optimizer.grad.add_(first)
        pace = min((step + 1) / WARM_UP_STEPS, 1, 0.02 + 1.6 * (1 - step / n_steps))
        optimizer.step(LEARNING_RATE * pace)
        self.head_optimizer.param_groups[0]["lr"] = HEAD_LEARNING_RATE * pace
        self.head_optimizer.step()
        self.head_optimizer.zero_grad()
        return losses

    def _descend(self, losses: dict[str, Tensor]) -> dict[str, float]:
        """Clip each source's gradient by itself, so that neither drowns the other."""
        sum(LOSS_WEIGHTS[name] * loss for name, loss in losses.items()).backward()
        grad = self.optimizer.grad.nan_to_num_(0, 0, 0)
        grad.div_(grad.norm().clamp(min=1))
        return {name: loss.item() for name, loss in losses.items()}

    def _rows(self) -> RowEncoder:
        """Give the row form of the weights, each part a leaf whose gradient is in the buffer."""
        rows, sums = (RowEncoder(CONFIG, x) for x in (self.optimizer.weights, self.optimizer.grad))
        for part, grad in zip(rows.parts(), sums.parts(), strict=True):
            part.requires_grad_().grad = grad
        return rows

    def save(self) -> None:
        state = {
            "step": self.optimizer.n_steps,
            "average": self.optimizer.average,
            "buffers": self.optimizer.buffers,
            "heads": self.heads.state_dict(),
            "head_optimizer": self.head_optimizer.state_dict(),
        }
        torch.save(state, self.path.with_suffix(".partial"))
        self.path.with_suffix(".partial").replace(self.path)


def pretrain(folder: Path, n_steps: int, seed: int = 0, device: str = "cpu") -> Weights:
    folder.mkdir(parents=True, exist_ok=True)
    run, recent, started = Pretraining(folder, seed, device), defaultdict(list), time.monotonic()
    for step in range(run.optimizer.n_steps + 1, n_steps + 1):
        for name, loss in run.step(n_steps).items():
            recent[name].append(loss)
        if step % STEPS_BETWEEN_SAVES == 0 or step == n_steps:
            run.save()
            means = ", ".join(f"{name} {np.mean(losses):.3f}" for name, losses in recent.items())
            print(f"step {step}, {time.monotonic() - started:.0f} s: {means}", flush=True)
            recent.clear()
    return Weights(CONFIG, run.optimizer.snapshot()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("pretraining/run"))
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", default=str(FILE))
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    weights = pretrain(args.folder, args.steps, args.seed, args.device)
    write_atomically(args.output, safetensors.numpy.save({"flat": weights.flat}))


if __name__ == "__main__":
    main()
