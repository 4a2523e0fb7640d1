"""TeX to MathML, which needs no script and no network, in pieces that wrap on a narrow screen."""

import html
import re
from itertools import pairwise
from xml.etree.ElementTree import Element, fromstring, tostring

from latex2mathml.converter import convert

FORMULA = re.compile(
    r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>([.,:;?)]*)', re.DOTALL
)
TAG = re.compile(r"\\tag\{(.*?)\}")
# What latex2mathml writes, and what a browser needs in order to set it as TeX would.
MENDS = {
    ' xmlns="http://www.w3.org/1998/Math/MathML"': "",
    "<mi>&#x0007E;</mi>": "<mo>&#x0223C;</mo>",
    "<mo>&#x022A4;</mo>": "<mi>&#x022A4;</mi>",
    "<mo>&#x02202;</mo>": "<mi>&#x02202;</mi>",
    "<mi>;</mi>": "<mo>;</mo>",
    **{f"<mi>&#x0203{n};": f'<mi class="prime">&#x0203{n};' for n in (2, 3)},
    "<mover>": '<mover accent="true">',
    "<mo>&#x0005E;</mo>": '<mo stretchy="false">&#x002C6;</mo>',
    '<mo stretchy="true">&#x000AF;</mo>': '<mo stretchy="false">&#x000AF;</mo>',
    '<mo stretchy="false">&#x0007E;</mo>': '<mo stretchy="false">&#x002DC;</mo>',
    **{f"<mi>{f}</mi>": f'<mo lspace="0.15em" rspace="0.15em">{f}</mo>' for f in ("log", "exp")},
}
UNSPACED = set("/|‖")  # the bar of "given" is another character, and keeps its space
RELATIONS, OPERATORS = set("=≈≤≥∝←"), set("+·\N{MINUS SIGN}")
OPENING, CLOSING = set("(["), set(")]")


def typeset(page: str) -> str:
    r"""Replace each formula in a page. One with `\tag{S1}` is numbered, and has the id eq-S1."""

    def replaced(match: re.Match[str]) -> str:
        tex, block = html.unescape(match[2]), match[1] == "div"
        pieces = (
            _wrapping(_parts(part, block), block) for part in TAG.sub("", tex).split(r"\qquad")
        )
        if not block:
            return f'<span class="piece">{" ".join(pieces)}{match[3]}</span>'  # with its full stop
        body = f'<div class="formulas">{" ".join(pieces)}</div>'
        if tag := TAG.search(tex):
            number = f'<a class="number" href="#eq-{tag[1]}">({tag[1]})</a>'
            return f'<div class="maths" id="eq-{tag[1]}">{body} {number}</div>'
        return f'<div class="maths">{body}</div>'

    return FORMULA.sub(replaced, page)


def _parts(tex: str, block: bool) -> list[Element]:
    """The MathML of each symbol, fraction or stretched bracket, from left to right."""
    mathml = convert(tex, display="block" if block else "inline")
    for written, needed in MENDS.items():
        mathml = mathml.replace(written, needed)
    if raw := re.search(r">(\\\w+)<", mathml):
        raise ValueError(f"cannot typeset {raw[1]} in {tex}")
    (row,) = fromstring(mathml)
    for sign in row.iter("mo"):
        if sign.text in UNSPACED:
            sign.attrib |= {"lspace": "0", "rspace": "0"}
    return list(row)


def _wrapping(parts: list[Element], block: bool) -> str:
    """Boxes within boxes, so that a line breaks first where the formula binds least."""
    if not (breaks := _breaks(parts)):
        inner = "".join(tostring(part, "unicode") for part in parts)
        return f'<math displaystyle="{str(block).lower()}">{inner}</math>'
    loosest = [index for index, rank in breaks.items() if rank == min(breaks.values())]
    for index in loosest:
        parts[index].set("form", "infix")  # though it now begins a piece
    pieces = (parts[start:stop] for start, stop in pairwise([0, *loosest, len(parts)]))
    return f'<span class="piece">{"".join(_wrapping(piece, block) for piece in pieces)}</span>'


def _breaks(parts: list[Element]) -> dict[int, tuple[int, bool]]:
    """Each part that may begin a line, with its depth in brackets and whether it is an operator."""
    breaks, depth = {}, 0
    for index, (before, part) in enumerate(pairwise(parts), 1):
        sign = before[0].text if before.tag == "msup" else before.text
        depth += (sign in OPENING) - (sign in CLOSING)
        if part.text in RELATIONS | OPERATORS and sign not in RELATIONS | OPERATORS | OPENING:
            breaks[index] = depth, part.text in OPERATORS
    return breaks
