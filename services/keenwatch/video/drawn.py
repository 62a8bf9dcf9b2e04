"""The demo's clip, drawn from nothing: a quiet house that catches fire."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from keenwatch.video.pictures import Picture

_SIZE = (640, 360)
_SEAT = (400, 215)  # Where the fire starts.


def house_fire(fps: int, quiet_s: float = 6, burning_s: float = 8) -> Iterator[Picture]:
    house, random = _house(), np.random.default_rng(0)
    for index in range(round((quiet_s + burning_s) * fps)):
        frame = house.copy()
        if (strength := min(1.0, (index / fps - quiet_s) / 1.5)) > 0:
            for layer in (_smoke(strength, random), _flames(strength, random)):
                frame.paste(layer, mask=layer)
        yield np.asarray(frame)


def _house() -> Image.Image:
    image = Image.new("RGB", _SIZE, (150, 195, 235))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 270, 640, 360), (88, 140, 72))
    draw.polygon([(300, 290), (340, 290), (380, 360), (270, 360)], (190, 180, 165))
    draw.rectangle((190, 160, 470, 290), (225, 210, 185))
    for y in range(168, 290, 9):
        draw.line((190, y, 470, y), (200, 185, 160))
    draw.polygon([(165, 162), (330, 80), (495, 162)], (110, 70, 60))
    draw.rectangle((300, 215, 340, 290), (95, 60, 40))
    for x in (215, 380):
        draw.rectangle((x, 190, x + 60, 240), (120, 160, 195), "white", 4)
        draw.line((x + 30, 190, x + 30, 240), "white", 3)
    for x in (70, 575):
        draw.rectangle((x - 8, 210, x + 8, 285), (95, 70, 45))
        draw.ellipse((x - 50, 120, x + 50, 225), (55, 110, 55))
    for x in range(5, 640, 16):
        if not 270 < x < 370:
            draw.rectangle((x, 305, x + 8, 340), "white")
    return image


def _smoke(strength: float, random: np.random.Generator) -> Image.Image:
    layer = Image.new("RGBA", _SIZE, (40, 40, 40, 0))
    draw = ImageDraw.Draw(layer)
    for rise in random.uniform(20, 20 + 220 * strength, 120):
        x, y, radius = _SEAT[0] + rise * 0.3 + random.normal(0, 15 + rise * 0.25), _SEAT[1] - rise, 10 + rise * 0.14
        grey = int(random.uniform(15, 80))
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), (grey, grey, grey, 235))
    return layer.filter(ImageFilter.GaussianBlur(5))


def _flames(strength: float, random: np.random.Generator) -> Image.Image:
    layer = Image.new("RGBA", _SIZE, (255, 70, 0, 0))
    draw = ImageDraw.Draw(layer)
    for colour, reach in (((230, 60, 0), 1.0), ((255, 140, 10), 0.75), ((255, 215, 70), 0.5), ((255, 250, 200), 0.25)):
        for _ in range(45):
            x, y = _SEAT[0] + random.normal(0, 42 * reach * strength), _SEAT[1] + random.uniform(-45, 55) * reach
            height, width = random.uniform(35, 110) * reach * strength, random.uniform(5, 13)
            tip = (x + random.normal(4, 9), y - height)
            draw.polygon(
                [(x - width, y), (x - width * 0.8, y - height / 2), tip, (x + width, y), (x, y + width)], colour
            )
    return layer.filter(ImageFilter.GaussianBlur(2))
