"""Where frames go: to a window, a GIF or an MP4."""

import importlib.util
import itertools
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

from PIL import Image
lazy import av
lazy import pygame

from vepm_agents.storage.archive import atomic_write
from vepm_envs.errors import InputError

MAX_GIF_FRAMES, MAX_GIF_PIXELS = 5_000, 2**31


def check_mp4_support() -> None:
    if importlib.util.find_spec("av") is None:
        raise InputError("--mp4 needs PyAV, which is in vepm's extra 'video': pip install av")


def write_mp4(frames: Iterator[Image.Image], path: Path, fps: float) -> None:
    """H.264 in the pixel format that browsers play. Frames are encoded as they come."""
    first = next(frames)
    size = first.width + first.width % 2, first.height + first.height % 2  # as that format needs
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file, av.open(file, "w", "mp4") as video:
        rate = Fraction(fps).limit_denominator(1_000)
        stream = video.add_stream("h264", rate, {"crf": "18", "preset": "veryfast"})
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = *size, "yuv420p"
        for frame in itertools.chain([first], frames):
            video.mux(stream.encode(av.VideoFrame.from_image(frame.crop((0, 0, *size)))))
        video.mux(stream.encode())


def write_gif(frames: Iterable[Image.Image], path: Path, fps: float) -> None:
    kept: list[Image.Image] = []
    for frame in frames:
        if len(kept) >= min(MAX_GIF_FRAMES, MAX_GIF_PIXELS // (frame.width * frame.height)):
            raise InputError(f"a GIF holds at most {len(kept):,} of these frames: use --mp4")
        kept.append(frame.quantize())
    path.parent.mkdir(parents=True, exist_ok=True)
    kept[0].save(path, save_all=True, append_images=kept[1:], duration=1000 / fps, loop=0)


def show(frames: Iterable[Image.Image], fps: float) -> None:
    """Until the frames end or the window is closed."""
    try:
        pygame.display.init()
        # With no display SDL quietly draws to nowhere, which is right only if it was asked to.
        if (
            pygame.display.get_driver() in ("offscreen", "dummy")
            and "SDL_VIDEODRIVER" not in os.environ
        ):
            raise pygame.error("there is no display")
        pygame.display.set_caption("vepm")
        clock, window = pygame.time.Clock(), None
        for frame in frames:
            window = window or pygame.display.set_mode(frame.size)
            window.blit(pygame.image.frombytes(frame.tobytes(), frame.size, "RGB"), (0, 0))
            pygame.display.flip()
            clock.tick(fps)
            if any(event.type == pygame.QUIT for event in pygame.event.get()):
                return
    except pygame.error as error:
        raise InputError(
            f"cannot open a window ({error}): use --gif, --mp4 or --no-render"
        ) from None
    finally:
        pygame.display.quit()
