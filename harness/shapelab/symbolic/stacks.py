"""Where the user's code was when it made a symbol or a guard."""

import sys
from dataclasses import dataclass
from pathlib import Path
from traceback import StackSummary
from types import FrameType

_PACKAGE = str(Path(__file__).parent)
_MAX_FRAMES = 16


@dataclass(frozen=True)
class Stack:
    """The innermost frames outside the engine, innermost first. Source lines are read only for display."""

    frames: tuple[tuple[str, int, str], ...]

    @staticmethod
    def capture() -> "Stack":
        frames: list[tuple[str, int, str]] = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and len(frames) < _MAX_FRAMES:
            if not frame.f_code.co_filename.startswith(_PACKAGE):
                frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
            frame = frame.f_back
        return Stack(tuple(frames))

    @property
    def place(self) -> str:
        file, line, _ = self.frames[0]
        return f"{file}:{line}"

    def __str__(self) -> str:
        return "".join(StackSummary.from_list([(*frame, None) for frame in reversed(self.frames)]).format())
