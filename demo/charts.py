"""Line charts as SVG. Each curve has its own dashes, so that two which coincide both show."""

from html import escape

import numpy as np
from numpy.typing import ArrayLike
from scoreprior_demo import markup

WIDTH, HEIGHT = 340, 210
LEFT, RIGHT, TOP, BOTTOM = 54, 328, 8, 174
HUES = ("red", "green", "blue")  # a curve with such a name has that colour
Curve = tuple[ArrayLike, ArrayLike]


def chart(
    title: str, x_title: str, y_title: str, curves: dict[str, Curve], from_zero: bool = False
) -> str:
    """Each curve is a pair of x and y. A y of NaN leaves a gap."""
    points = [np.array([np.asarray(part, float) for part in curve]) for curve in curves.values()]
    drawn = np.hstack([curve[:, np.isfinite(curve).all(0)] for curve in points])
    across, up = _ticks(drawn[0]), _ticks(np.append(drawn[1], [0] * from_zero))

    def place(x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return (
            np.interp(x, across[[0, -1]], [LEFT, RIGHT]),  # type: ignore[arg-type]
            np.interp(y, up[[0, -1]], [BOTTOM, TOP]),  # type: ignore[arg-type]
        )

    styles = [f"curve-{n}" + f" {name}" * (name in HUES) for n, name in enumerate(curves)]
    parts = [
        f'<text x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 4}">{escape(x_title)}</text>',
        f'<text transform="translate(10 {BOTTOM / 2}) rotate(-90)">{escape(y_title)}</text>',
    ]
    columns, rows = place(across, up)
    for value, x in zip(across, columns, strict=True):
        parts.append(f'<path class="rule" d="M{x:.1f} {TOP}V{BOTTOM}"/>')
        parts.append(f'<text x="{x:.1f}" y="{BOTTOM + 14}">{value:.5g}</text>')
    for value, y in zip(up, rows, strict=True):
        parts.append(f'<path class="rule" d="M{LEFT} {y:.1f}H{RIGHT}"/>')
        parts.append(f'<text class="end" x="{LEFT - 4}" y="{y + 4:.1f}">{value:.5g}</text>')
    parts += [_line(style, *place(*curve)) for style, curve in zip(styles, points, strict=True)]
    keys = "".join(
        f'<span><svg viewBox="0 0 24 8">{_line(style, [0, 24], [4, 4])}</svg>{escape(name)}</span>'
        for style, name in zip(styles, curves, strict=True)
    )
    picture = f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img">{"".join(parts)}</svg>'
    legend = f'<div class="keys">{keys}</div>' * (len(curves) > 1)
    return markup.diagram(title, f'<div class="chart">{picture}{legend}</div>')


def _ticks(values: np.ndarray) -> np.ndarray:
    """Round numbers that enclose the values."""
    low, high = (values.min(), values.max()) if values.size else (0, 1)
    rough = (high - low or abs(high) or 1) / 5
    if (values == values.round()).all():  # such as steps, which have no halves
        rough = max(rough, 1)
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough][0]
    first, last = np.floor(low / step + 1e-3), np.ceil(high / step - 1e-3)  # none for mere rounding
    return step * np.arange(first, max(last, first + 1) + 1)


def _line(style: str, xs: ArrayLike, ys: ArrayLike) -> str:
    moves, drawing = [], False
    for x, y in np.transpose([xs, ys]):
        if np.isfinite(y):
            moves.append(f"L{x:.1f} {y:.1f}" if drawing else f"M{x:.1f} {y:.1f}h0")
        drawing = np.isfinite(y)
    return f'<path class="curve {style}" d="{"".join(moves)}"/>'
