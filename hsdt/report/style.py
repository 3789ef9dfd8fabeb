"""The look that all figures share."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import matplotlib
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hsdt.errors import InputError
from hsdt.inference.results import Results

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#9AA3AB"
_SETTINGS: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9.5,
    "legend.frameon": False,
    "text.parse_math": False,  # labels hold users' text
}
# For Chinese, Japanese and Korean labels, on Windows, macOS and Linux.
_FALLBACK_FONTS = (
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
    *("Arial Unicode MS", "Hiragino Sans", "Hiragino Sans GB", "Apple SD Gothic Neo"),
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
)
_SVG_SETTINGS: dict[Any, Any] = {
    "svg.hashsalt": "hsdt",  # the same fit gives the same page
    "svg.fonttype": "none",  # the reader's browser draws the text, in any script
}


class Plot(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(draw)
    def styled_draw(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Figure:
        families = [*matplotlib.rcParams["font.family"], *_find_fallback_fonts()]
        with matplotlib.rc_context(_SETTINGS | {"font.family": families}):
            return draw(*arguments, **keywords)

    return styled_draw


@cache
def _find_fallback_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _FALLBACK_FONTS if name in installed]


def require_table(fit: object, name: str, plot: str, applies_to: str) -> pd.DataFrame:
    """The table that `plot` is drawn from, or an InputError that says which fits have it."""
    if not isinstance(fit, Results):
        raise InputError(
            f"plots.{plot} takes a Fit, not a {type(fit).__name__}. hsdt.load opens a saved fit."
        )
    table = fit.table(name)
    if table.empty:
        model, method = fit.specification["model"], fit.specification["method"]
        raise InputError(
            f"plots.{plot} does not apply to this fit (model {model}, method {method}). "
            f"It needs {applies_to}."
        )
    return table


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    columns = max(min(columns, count), 1)
    rows = max(-(-count // columns), 1)
    width = min(9.0, 4.5 * columns + 1.0)
    figure = Plot(figsize=(width, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.set_visible(False)
    return figure, axes[:count]


def marked(figure: Figure, converged: bool) -> Figure:
    if not converged:
        figure.text(0.5, 0.5, "NOT CONVERGED", ha="center", size=30, color="#B00020", alpha=0.4)
    return figure


def _freeze_layout(figure: Figure) -> None:
    """Round the axes' positions, whose last digits vary from run to run and enter the SVG's ids."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    for axes in figure.axes:
        left, bottom, width, height = (round(x, 5) for x in axes.get_position(True).bounds)
        axes.set_position((left, bottom, width, height))


def data_url(figure: Figure) -> str:
    image = io.BytesIO()
    with matplotlib.rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        # This machine's fonts only measure the text.
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")
        _freeze_layout(figure)
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
