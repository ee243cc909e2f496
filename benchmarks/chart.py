"""The main table as an SVG: a panel of bars for each workload, on a linear scale from zero."""

from html import escape

from .lab import PEERS
from .report import UNITS, text_of, values_of

COLUMNS, WIDTH, LINE = 3, 320, 18
NAMES, BARS = 118, 140  # the width of each, within a panel
HEIGHT = (len(PEERS) + 3) * LINE
COLORS = {"ours": "#0969da", "floor": "#d0d7de"}


def panel(row, results):
    values = values_of(row, results)
    title = f'{escape(row.label)} <tspan font-weight="normal">({UNITS[row.figure]})</tspan>'
    yield f'<text x="12" y="0" font-weight="bold" font-size="13">{title}</text>'
    for place, cell in enumerate(row.cells, 1):
        y, weight = place * LINE + 4, "bold" if cell.peer == "ours" else "normal"
        length = (
            max(1, BARS * values[cell.peer] / max(values.values())) if cell.peer in values else 0
        )
        name, figure = PEERS[cell.peer].title, escape(text_of(results.get(cell), row.figure))
        color = COLORS.get(cell.peer, "#8c959f")
        yield f'<g font-weight="{weight}">'
        yield f'<text x="{NAMES - 6}" y="{y}" text-anchor="end">{name}</text>'
        yield f'<rect x="{NAMES}" y="{y - 10}" width="{length:.1f}" height="12" fill="{color}"/>'
        yield f'<text x="{NAMES + length + 5:.1f}" y="{y}">{figure}</text></g>'


def draw(rows, results):
    width, height = COLUMNS * WIDTH, -(-len(rows) // COLUMNS) * HEIGHT + LINE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        'font-size="12" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        f'<text x="12" y="{height - 10}" fill="#59636e">Shorter is better. '
        "The floor is a bare http.client loop that checks nothing.</text>",
    ]
    for index, row in enumerate(rows):
        x, y = index % COLUMNS * WIDTH, index // COLUMNS * HEIGHT + 26
        parts.append(f'<g transform="translate({x} {y})">{"".join(panel(row, results))}</g>')
    return "\n".join([*parts, "</svg>\n"])
