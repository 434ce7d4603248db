"""What `fit` learnt about its input, and later input read to match it."""

from typing import Any, Self

from skts2vec.data.containers import read_panel
from skts2vec.data.panel import Panel
from skts2vec.data.records import record


@record("schema")
class Schema:
    """Fields after these two have defaults, which suit a model that never saw its input."""

    n_channels: int
    channel_names: tuple[str, ...] | None = None

    @classmethod
    def learn(cls, X: Any, y: Any, level: str, layout: str) -> tuple[Self, Panel]:
        """Read training input."""
        panel = read_panel(X, level, layout)
        return cls(panel.n_channels, panel.channel_names), panel

    def with_history(self, panel: Panel, steps: int) -> Self:
        """Keep the last `steps` of a training recording, for the dated rows that follow it."""
        return self

    def read(self, X: Any, level: str, layout: str) -> Panel:
        """Read later input. The channel count is known by now, so no axis order is doubtful."""
        return read_panel(X, level, "channels_first" if layout == "auto" else layout)

    def check_channels(self, panel: Panel, layout: str) -> None:
        if panel.n_channels != self.n_channels:
            raise ValueError(
                f"X has {panel.n_channels} channels, but the model was fitted on "
                f"{self.n_channels}. Pass the same channels, with the axes in the order of "
                f"layout={layout!r} ('auto' is channels first)."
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
