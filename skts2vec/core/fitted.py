"""A fitted model, and everything that it computes from a `Panel`."""

from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from typing import Any, Self

import numpy as np

from skts2vec.core.limits import allocate, require_room_to_encode
from skts2vec.data.arrays import Array, like
from skts2vec.data.inputs import Inputs, Preparation
from skts2vec.data.panel import Panel
from skts2vec.data.records import record
from skts2vec.data.schema import Schema
from skts2vec.data.spans import Spans
from skts2vec.data.survey import Survey
from skts2vec.inference.causal import causal_features
from skts2vec.inference.engine import Engine, start_engine
from skts2vec.inference.lanes import count_lanes
from skts2vec.inference.linear_path import LinearPath
from skts2vec.inference.pieces import Chunk, cut_series, piece_length, timestamp_features
from skts2vec.inference.pooling import Pooling, SimplePooling, pool_series
from skts2vec.inference.rich import RichPooling
from skts2vec.inference.segments import pool_segments
from skts2vec.inference.windows import Extent, pool_windows_
from skts2vec.model.devices import resolve_device
from skts2vec.model.weights import Weights

CAUSAL = "causal"  # the key of the timestamp rows' scaler; the others are the poolings


@record("scaler")
class Scaler:
    """Centres and scales output columns."""

    centre: np.ndarray
    spread: np.ndarray

    def apply_(self, rows: Array) -> Array:
        rows -= like(self.centre, rows)
        rows /= like(self.spread, rows)
        return rows


@record("options")
class Options:
    """The settings that may change after `fit`."""

    pooling: str = "max"
    context: int = 200
    standardize: bool = False
    layout: str = "auto"
    device: str = "auto"


@record("fitted_model")
class FittedModel:
    """Small enough to send to a worker. Threads may share one."""

    weights: Weights
    schema: Schema
    preparation: Preparation
    options: Options
    rich: RichPooling | None = None
    scalers: dict[str, Scaler] = field(default_factory=dict)
    linear_path: LinearPath | None = None

    @property
    def width(self) -> int:
        return self.weights.config.output_dims

    @property
    def n_lanes(self) -> int:
        return count_lanes(self.preparation.n_inputs, self.weights.config)

    @property
    def context(self) -> int:
        return min(self.options.context, self.weights.config.reach)

    @property
    def history(self) -> int:
        """How many earlier raw steps a causal row depends on."""
        return self.context + self.preparation.back

    @property
    def pooling(self) -> Pooling:
        if self.options.pooling != "rich":
            return SimplePooling(self.options.pooling, self.width)
        if self.rich is None:
            raise ValueError(
                "pooling='rich' needs thresholds, which this model has not learnt. Save it, and "
                "fit TS2VecTransformer(init=that_path, max_iter=0, pooling='rich')."
            )
        return self.rich

    def with_options(self, **changed: Any) -> Self:
        return replace(self, options=replace(self.options, **changed))

    def scaler(self, output: str) -> Scaler | None:
        if self.options.standardize and output not in self.scalers:
            raise ValueError(
                "standardize=True needs statistics of this output, which this model has not "
                "learnt. Fit it again, or set standardize=False."
            )
        return self.scalers[output] if self.options.standardize else None

    def read(self, X: Any, level: str, **options: Any) -> Panel:
        panel = self.schema.read(X, level, self.options.layout, **options)
        self.schema.check_channels(panel, self.options.layout)
        return panel

    def engine(self, longest: int) -> Engine:
        """Start the encoder on its device, for series of up to `longest` steps."""
        config, device = self.weights.config, resolve_device(self.options.device)
        require_room_to_encode(config, min(longest, 2 * piece_length(config)), device)
        return start_engine(self.weights, device, self.n_lanes)

    def pooled(self, panel: Panel, out: np.ndarray | None = None) -> np.ndarray:
        """Give one row for each series."""
        return self.pool(self.preparation.trimmed(panel), out)

    def pool(self, inputs: Inputs, out: np.ndarray | None = None) -> np.ndarray:
        pooling, scaler = self.pooling, self.scaler(self.options.pooling)
        out = allocate_rows(len(inputs.lengths), pooling.width) if out is None else out
        pool_series(self.engine(int(inputs.lengths.max())), inputs, pooling, out)
        return out if scaler is None else scaler.apply_(out)

    def causal_chunks(
        self,
        panel: Panel,
        spans: Spans | None = None,
        masks: tuple[bool, ...] = (False,),
        *,
        linear: bool = False,
    ) -> Iterator[Chunk]:
        """Yield raw causal features, `(time, masks, width)`, for `spans` or for every step.

        They are the encoder's alone, unless `linear` asks for the model's linear path too.
        """
        inputs, engine = self.preparation.causal(panel), self.engine(4 * self.history)
        spans = Spans.whole(panel.sizes) if spans is None else spans
        return causal_features(
            engine, inputs, spans, self.context, masks, self.linear_path if linear else None
        )

    def causal_rows(self, panel: Panel, skip: int = 0) -> np.ndarray:
        """Give one row for each of the input's; the first `skip` of a lone series are history."""
        scaler, wanted = self.scaler(CAUSAL), panel.wanted
        out = allocate_rows(panel.n_rows, self.width)
        spans = Spans(wanted.series, wanted.start + skip, wanted.stop)
        for series, start, features in self.causal_chunks(panel, spans, linear=True):
            rows = features[:, 0]
            panel.write_rows(out, series, start, rows if scaler is None else scaler.apply_(rows))
        return out[skip:]

    def encode(
        self, panel: Panel, extents: list[Extent], causal: bool, mask_last: bool, padded: bool
    ) -> np.ndarray | list[np.ndarray]:
        """Give `(time, features)` for each series. If `padded`, its padding gives NaN."""
        out = allocate(
            (panel.sizes.sum(), len(extents), self.width),
            "Encode fewer series or steps at a time, or use one window in place of 'multiscale'.",
        )
        chunks: Iterable[Chunk]
        if causal:
            # Whether a gap is the end of the series is only known later, so it is no padding.
            spans = Spans.whole(panel.sizes)
            if padded:
                found = Survey(panel).observed
                spans = Spans(
                    spans.series, np.where(found.lengths, found.start, spans.stop), spans.stop
                )
            timed = self.causal_chunks(panel, spans, (mask_last,), linear=True)
            chunks = ((series, start, features[:, 0]) for series, start, features in timed)
        else:
            inputs = self._whole(panel, padded)
            spans, engine = inputs.spans, self.engine(int(inputs.lengths.max()))
            timed = timestamp_features(engine, inputs, cut_series(engine.config, inputs), mask_last)
            chunks = ((series, spans.start[series] + start, rows) for series, start, rows in timed)

        results = np.split(out, panel.offsets[1:])
        for series, start, features in chunks:
            results[series][start : start + len(features), 0] = features
        for result, start, stop in zip(results, spans.start, spans.stop, strict=True):
            result[:start] = result[stop:] = np.nan
            pool_windows_(result[start:stop], extents)
        width = len(extents) * self.width
        if panel.row_steps:  # the steps that stand for absent rows give no output
            out = np.concatenate([rows[panel.steps_of(i)] for i, rows in enumerate(results)])
            results = np.split(out, panel.row_offsets[1:])
        if np.ptp(panel.row_counts) == 0:
            return out.reshape(len(panel), panel.row_counts[0], width)
        return [result.reshape(-1, width) for result in results]

    def segments(self, panel: Panel, segments: Spans, padded: bool) -> np.ndarray:
        """Max-pool stretches of the series, given in their raw positions."""
        inputs = self._whole(panel, padded)
        own, engine = inputs.spans[segments.series], self.engine(int(inputs.lengths.max()))
        start, stop = np.clip([segments.start, segments.stop], own.start, own.stop) - own.start
        return pool_segments(engine, inputs, Spans(segments.series, start, stop))

    def _whole(self, panel: Panel, padded: bool) -> Inputs:
        return self.preparation.trimmed(panel) if padded else self.preparation.causal(panel)


def allocate_rows(*shape: int) -> np.ndarray:
    return allocate(shape, "Transform it in parts, as a Dask array does, or lower output_dims.")
