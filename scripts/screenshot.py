#!/usr/bin/env python3
"""Draw a tmux pane, with its colours, as a PNG. Needs Pillow and the DejaVu Sans Mono fonts."""

import argparse
import re
import subprocess
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

FONT_SIZE = 20
CELL_WIDTH, CELL_HEIGHT = 12, 23
MARGIN = 16
PAPER: Colour = (22, 26, 34)
INK: Colour = (211, 218, 230)
BASIC: list[Colour] = [
    (40, 44, 52),
    (224, 108, 117),
    (152, 195, 121),
    (229, 192, 123),
    (97, 175, 239),
    (198, 120, 221),
    (86, 182, 194),
    (220, 223, 228),
]
ATTRIBUTES = {1: "bold", 2: "dim", 3: "italic", 4: "underlined", 7: "reversed"}
RESETS = {22: {"bold", "dim"}, 23: {"italic"}, 24: {"underlined"}, 27: {"reversed"}}


@dataclass(frozen=True)
class Pen:
    ink: Colour = INK
    paper: Colour = PAPER
    attributes: frozenset[str] = frozenset()

    def colours(self) -> tuple[Colour, Colour]:
        ink, paper = self.ink, self.paper
        if "dim" in self.attributes:
            red, green, blue = ((a + b) // 2 for a, b in zip(ink, paper, strict=True))
            ink = (red, green, blue)
        return (paper, ink) if "reversed" in self.attributes else (ink, paper)


def indexed(index: int) -> Colour:
    if index < 16:
        return BASIC[index % 8]
    if index >= 232:
        grey = 8 + 10 * (index - 232)
        return (grey, grey, grey)
    levels = (0, 95, 135, 175, 215, 255)
    index -= 16
    return (levels[index // 36], levels[index // 6 % 6], levels[index % 6])


def restyle(pen: Pen, parameters: str) -> Pen:
    codes = (int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code == 0:
            pen = Pen()
        elif code in ATTRIBUTES:
            pen = replace(pen, attributes=pen.attributes | {ATTRIBUTES[code]})
        elif code in RESETS:
            pen = replace(pen, attributes=pen.attributes - RESETS[code])
        elif code // 10 in (3, 4, 9, 10):
            is_ink = code // 10 in (3, 9)
            if code % 10 == 9:
                colour = INK if is_ink else PAPER
            elif code % 10 < 8:
                colour = BASIC[code % 10]
            elif next(codes) == 5:
                colour = indexed(next(codes))
            else:
                colour = (next(codes), next(codes), next(codes))
            pen = replace(pen, ink=colour) if is_ink else replace(pen, paper=colour)
    return pen


def cells(capture: str) -> Iterator[tuple[int, int, int, str, Pen]]:
    """Each character with its column, its row and its width."""
    pen = Pen()
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for parameters, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if not character:
                pen = restyle(pen, parameters)
            elif not unicodedata.combining(character):
                width = 2 if unicodedata.east_asian_width(character) in "WF" else 1
                yield column, row, width, character, pen
                column += width


@cache
def font(bold: bool, italic: bool) -> ImageFont.FreeTypeFont:
    face = ("Bold" if bold else "") + ("Oblique" if italic else "")
    return ImageFont.truetype(f"DejaVuSansMono{'-' if face else ''}{face}.ttf", FONT_SIZE)


def picture(capture: str) -> Image.Image:
    drawn = list(cells(capture))
    columns = max(column + width for column, _, width, _, _ in drawn)
    rows = len(capture.splitlines())
    size = (columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, drawn[-1][4].paper)
    for column, row, width, character, pen in drawn:
        ink, paper = pen.colours()
        cell = Image.new("RGB", (width * CELL_WIDTH, CELL_HEIGHT), paper)
        canvas = ImageDraw.Draw(cell)
        face = font("bold" in pen.attributes, "italic" in pen.attributes)
        canvas.text((0, 19), character, font=face, fill=ink, anchor="ls")
        if "underlined" in pen.attributes:
            canvas.line((0, 22, cell.width, 22), fill=ink)
        image.paste(cell, (MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT))
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("socket", help="the path of the tmux server's socket")
    parser.add_argument("picture", help="the PNG file to write")
    arguments = parser.parse_args()
    command = ["tmux", "-S", arguments.socket, "capture-pane", "-e", "-N", "-p"]
    capture = subprocess.run(command, check=True, capture_output=True, encoding="utf-8")
    picture(capture.stdout).save(arguments.picture, optimize=True)


if __name__ == "__main__":
    main()
