"""From a `Panel` to arrays of features: everything that a fitted model computes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skts2vec.data.containers import read_panel
from skts2vec.data.panel import Panel
from skts2vec.data.scaling import Inputs, Scaling
from skts2vec.data.spans import Spans
from skts2vec.data.survey import survey
from skts2vec.limits import allocate, require_room_to_encode
from skts2vec.model.causal import causal_features, effective_context
from skts2vec.model.devices import resolve_device
from skts2vec.model.encoder import Encoder
from skts2vec.model.inference import cut_series, piece_length, pool_segments, timestamp_features
from skts2vec.model.pooling import Pooling, pool_series
from skts2vec.model.windows import Extent, pool_windows_

Chunk = tuple[int, int, np.ndarray]  # series, start, features


@dataclass
class Featurizer:
    """A fitted encoder with its scaling and settings: small enough to send to a worker."""

    encoder: Encoder
    scaling: Scaling
    channel_names: tuple[str, ...] | None
    layout: str
    context: int
    device: str

    @property
    def n_channels(self) -> int:
        return self.scaling.n_channels

    @property
    def width(self) -> int:
        return self.encoder.config.output_dims

    @property
    def history(self) -> int:
        """How many earlier raw steps a causal row depends on."""
        return effective_context(self.encoder, self.context) + self.scaling.differences

    def read(self, X: Any, level: str) -> Panel:
        """Read input. The channel count is known by now, so no axis order is doubtful."""
        return read_panel(X, level, "channels_first" if self.layout == "auto" else self.layout)

    def check_channels(self, panel: Panel) -> None:
        if panel.n_channels != self.n_channels:
            raise ValueError(
                f"X has {panel.n_channels} channels, but the model was fitted on "
                f"{self.n_channels}. Pass the same channels, with the axes in the order of "
                f"layout={self.layout!r} ('auto' is channels first)."
            )
        known, given = self.channel_names, panel.channel_names
        if known is None or given is None or known == given:
            return
        numbered = tuple(map(str, range(self.n_channels)))  # pandas' default: no real names
        if numbered not in (known, given) or sorted(known) == sorted(given):
            raise ValueError(
                "The feature names should match those that were passed during fit. The channels "
                f"were {list(known)}, in that order, but X has {list(given)}."
            )

    def pooled(self, panel: Panel, pooling: Pooling) -> np.ndarray:
        """Give one row for each series."""
        inputs = self.scaling.trimmed(panel)
        return pool_series(self._encoder_for(inputs), inputs, pooling)

    def causal_chunks(
        self, panel: Panel, spans: Spans | None = None, masks: tuple[bool, ...] = (False,)
    ) -> Iterator[Chunk]:
        """Yield causal features, `(time, masks, width)`, for `spans` or for every step."""
        inputs = self.scaling.causal(panel)
        require_room_to_encode(self.encoder.config, 4 * self.history)
        spans = Spans.whole(panel.sizes) if spans is None else spans
        return causal_features(self._placed_encoder(), inputs, spans, self.context, masks)

    def causal_rows(self, panel: Panel, skip: int = 0) -> np.ndarray:
        """Give one row for each timestamp; the first `skip` of a lone series are only history."""
        spans = Spans(np.arange(len(panel)), np.full(len(panel), skip), panel.sizes)
        out = self.allocate_rows(panel.sizes.sum() - skip, self.width)
        for series, start, features in self.causal_chunks(panel, spans):
            out[panel.row_places(series, start - skip, len(features))] = features[:, 0]
        return out

    def allocate_rows(self, *shape: int) -> np.ndarray:
        return allocate(shape, "Transform it in parts, as a Dask array does, or lower output_dims.")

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
                found = survey(panel).observed
                spans = Spans(
                    spans.series, np.where(found.lengths, found.start, spans.stop), spans.stop
                )
            timed = self.causal_chunks(panel, spans, (mask_last,))
            chunks = ((series, start, features[:, 0]) for series, start, features in timed)
        else:
            inputs = self._whole(panel, padded)
            spans, encoder = inputs.spans, self._encoder_for(inputs)
            timed = timestamp_features(encoder, inputs, cut_series(encoder, inputs), mask_last)
            chunks = ((series, spans.start[series] + start, rows) for series, start, rows in timed)

        results = np.split(out, panel.offsets[1:])
        for series, start, features in chunks:
            results[series][start : start + len(features), 0] = features
        for result, start, stop in zip(results, spans.start, spans.stop, strict=True):
            result[:start] = result[stop:] = np.nan
            pool_windows_(result[start:stop], extents)
        width = len(extents) * self.width
        if np.ptp(panel.sizes) == 0:
            return out.reshape(len(panel), panel.sizes[0], width)
        return [result.reshape(-1, width) for result in results]

    def segments(self, panel: Panel, segments: Spans, padded: bool) -> np.ndarray:
        """Max-pool stretches of the series, given in their raw positions."""
        inputs = self._whole(panel, padded)
        own = inputs.spans[segments.series]
        start, stop = np.clip([segments.start, segments.stop], own.start, own.stop) - own.start
        return pool_segments(self._encoder_for(inputs), inputs, Spans(segments.series, start, stop))

    def _whole(self, panel: Panel, padded: bool) -> Inputs:
        return self.scaling.trimmed(panel) if padded else self.scaling.causal(panel)

    def _encoder_for(self, inputs: Inputs) -> Encoder:
        at_once = min(int(inputs.lengths.max()), 2 * piece_length(self.encoder))
        require_room_to_encode(self.encoder.config, at_once)
        return self._placed_encoder()

    def _placed_encoder(self) -> Encoder:
        device = resolve_device(self.device)
        return self.encoder if self.encoder.device == device else self.encoder.to(device)
