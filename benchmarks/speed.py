"""Whole calls beside the authors' code (`ts2vec==0.1`), at equal settings and threads."""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from scipy.stats import gmean
from torch.utils.flop_counter import FlopCounterMode
from ts2vec import TS2Vec

from benchmarks.common import Results, random_walks, seconds, show
from skts2vec import TS2VecTransformer

LENGTHS = 24, 150, 512, 1500
PEER_BATCH_SIZES = 8, 32, 128, 512
TRANSFORMED_STEPS, RECORDING = 60_000, 30_000


def timed(run: Callable[[], object], repeats: int = 1) -> dict[str, float]:
    """Time a call, and count its matrix products in another."""
    elapsed = seconds(run, repeats)
    in_place = dict.fromkeys(
        [torch.ops.aten.addmm_, torch.ops.aten.baddbmm_],
        lambda _, a, b, **__: 2 * a.numel() * b[-1],
    )
    with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        run()
    return {"ours": elapsed, "gflops": counter.get_total_flops() / elapsed / 1e9}


def fit(length: int, steps: int, device: str) -> dict[str, float]:
    X = random_walks(64, length)

    def peer() -> None:
        TS2Vec(1, device=device, batch_size=8).fit(X.swapaxes(1, 2).copy(), n_iters=steps)

    ours = TS2VecTransformer(max_iter=steps, device=device, random_state=0)
    return {"peer": seconds(peer)} | timed(lambda: ours.fit(X))


def transform(length: int, device: str) -> dict[str, float]:
    X = random_walks(TRANSFORMED_STEPS // length, length)
    ours, peer = TS2VecTransformer(max_iter=0, device=device).fit(X), TS2Vec(1, device=device)
    encode = partial(peer.encode, X.swapaxes(1, 2).copy(), encoding_window="full_series")
    best = min(seconds(partial(encode, batch_size=size), 2) for size in PEER_BATCH_SIZES)
    return {"peer": best} | timed(lambda: ours.transform(X), 3)


def causal(device: str) -> dict[str, float]:
    X = random_walks(1, RECORDING)[0].T
    ours = TS2VecTransformer(level="timestamp", max_iter=0, device=device).fit(X)
    settings = {"causal": True, "sliding_length": 1, "sliding_padding": 200, "batch_size": 256}
    peer = partial(TS2Vec(1, device=device).encode, X[None].copy(), **settings)
    return {"peer": seconds(peer)} | timed(lambda: ours.transform(X))


def product_rate(device: str) -> dict[str, float]:
    a = torch.ones(2048, 2048, device=device)
    return {"gflops": 2 * 2048**3 / seconds(lambda: (a @ a)[0, 0].item(), 10) / 1e9}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=200, help="training steps of each fit")
    args = parser.parse_args()
    results = Results(f"speed-{args.device}")
    fit(24, 1, args.device)  # so that no timing pays for torch's lazy imports
    results.measure(partial(product_rate, args.device), work="matrix product")
    for length in LENGTHS:
        results.measure(partial(transform, length, args.device), work="transform", length=length)
    results.measure(partial(causal, args.device), work="causal", length=RECORDING)
    for length in LENGTHS:
        run = partial(fit, length, args.steps, args.device)
        results.measure(run, work="fit", length=length, steps=args.steps)

    table = results.frame().assign(ratio=lambda rows: rows.peer / rows.ours)
    show(f"Seconds on {torch.get_num_threads()} threads", table.set_index("work"), 2)
    show(
        "Geometric mean of the ratios",
        table.dropna(subset="ratio").groupby("work").ratio.agg(gmean),
        2,
    )


if __name__ == "__main__":
    main()
