"""Whole calls beside the authors' code (`ts2vec==0.1`) and MiniRocket, on equal threads."""

import argparse
from functools import partial
from typing import Any

import torch
from scipy.stats import gmean
from ts2vec import TS2Vec

from benchmarks.archive import compile_kernels, minirocket
from benchmarks.common import Results, random_walks, seconds, show
from skts2vec import TS2VecTransformer

LENGTHS = 24, 150, 512, 1500
PEER_BATCH_SIZES = 8, 32, 128, 512
TRANSFORMED_STEPS, RECORDING = 60_000, 10_000
PEER_STEPS = 200  # its default for these sizes


def paper(**params: Any) -> TS2VecTransformer:
    return TS2VecTransformer(init="random", standardize=False, random_state=0, **params)


def operations(length: int, rich: bool) -> int:
    """Count the default encoder's multiplications and additions for each timestamp."""
    taps = [1 + 2 * max(0, 1 - 2**level / length) for level in range(11)]
    if rich:  # it stops halfway through the last block that it pools
        taps = taps[: min(10, (length - 1).bit_length())]
        return round(2 * 64 * 64 * (2 * sum(taps) - taps[-1]))
    return round(2 * (2 * 64 * 64 * sum(taps[:10]) + taps[10] * 384 * 320 + 64 * 320))


def fit(length: int, steps: int, device: str) -> dict[str, float]:
    X, peer = random_walks(64, length), TS2Vec(1, device=device, batch_size=8)
    return {
        "rival": seconds(lambda: peer.fit(X.swapaxes(1, 2).copy(), n_iters=steps)),
        "ours": seconds(lambda: paper(max_iter=steps, device=device).fit(X)),
    }


def default_fit(length: int, device: str, rival: float) -> dict[str, float]:
    X = random_walks(64, length)
    return {"rival": rival, "ours": seconds(lambda: TS2VecTransformer(device=device).fit(X), 2)}


def transform(length: int, device: str) -> dict[str, float]:
    X = random_walks(TRANSFORMED_STEPS // length, length)
    ours, peer = paper(max_iter=0, device=device).fit(X), TS2Vec(1, device=device)
    encode = partial(peer.encode, X.swapaxes(1, 2).copy(), encoding_window="full_series")
    best = min(seconds(partial(encode, batch_size=size), 2) for size in PEER_BATCH_SIZES)
    elapsed = seconds(lambda: ours.transform(X), 3)
    return {
        "rival": best,
        "ours": elapsed,
        "gflops": X.size * operations(length, False) / elapsed / 1e9,
    }


def rich(length: int, device: str, rocket_channels: int) -> dict[str, float]:
    X = random_walks(TRANSFORMED_STEPS // length, length)
    ours, rocket = (
        TS2VecTransformer(pooling="rich", device=device).fit(X),
        minirocket(rocket_channels).fit(X),
    )
    rival, elapsed = seconds(lambda: rocket.transform(X), 3), seconds(lambda: ours.transform(X), 3)
    return {
        "rival": rival,
        "ours": elapsed,
        "gflops": X.size * operations(length, True) / elapsed / 1e9,
    }


def causal(device: str) -> dict[str, float]:
    X = random_walks(1, RECORDING)[0].T
    ours = paper(level="timestamp", max_iter=0, device=device).fit(X)
    settings = {"causal": True, "sliding_length": 1, "sliding_padding": 200, "batch_size": 256}
    peer = partial(TS2Vec(1, device=device).encode, X[None].copy(), **settings)
    return {"rival": seconds(peer), "ours": seconds(lambda: ours.transform(X), 3)}


def machine_rate(device: str) -> dict[str, float]:
    """A large convolution, since torch's matrix product skips AVX-512 on some processors."""
    x, kernel = torch.ones(4, 512, 32, 32, device=device), torch.ones(512, 512, 3, 3, device=device)
    x, kernel = (t.contiguous(memory_format=torch.channels_last) for t in (x, kernel))
    elapsed = seconds(lambda: torch.conv2d(x, kernel)[0, 0, 0, 0].item(), 10)
    return {"gflops": 2 * 4 * 30 * 30 * kernel.numel() / elapsed / 1e9}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--steps",
        type=int,
        nargs=len(LENGTHS),
        default=[PEER_STEPS] * len(LENGTHS),
        help="training steps at each length",
    )
    args = parser.parse_args()
    device, results = args.device, Results(f"speed-{args.device}")
    compile_kernels()
    fit(24, 1, device)  # so that no timing pays for torch's lazy imports
    results.measure(partial(machine_rate, device), work="machine")
    for length in LENGTHS:
        results.measure(partial(transform, length, device), work="transform", length=length)
        for channels, rival in (1, "MiniRocket"), (2, "MiniRocketMultivariate"):
            run = partial(rich, length, device, channels)
            results.measure(run, work=f"rich, against {rival}", length=length)
    results.measure(partial(causal, device), work="causal", length=RECORDING)
    for length, steps in zip(LENGTHS, args.steps, strict=True):
        row = results.measure(
            partial(fit, length, steps, device), work="fit", length=length, steps=steps
        )
        run = partial(default_fit, length, device, row["rival"] * PEER_STEPS / steps)
        results.measure(run, work="default fit", length=length, steps=steps)

    table = results.frame().assign(ratio=lambda rows: rows.rival / rows.ours)
    show(
        f"Seconds on {torch.get_num_threads()} threads",
        table.set_index("work").sort_index(kind="stable"),
    )
    show(
        "Geometric mean of the ratios",
        table.dropna(subset="ratio").groupby("work").ratio.agg(gmean),
        2,
    )


if __name__ == "__main__":
    main()
