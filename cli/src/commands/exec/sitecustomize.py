"""Python loads this at start-up under `phasewall exec`, to send an agent's shell calls to phasewall-sh.

`subprocess` and `os.system` name /bin/sh by its absolute path, which no variable changes.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
# Where `shell` stands among the arguments of Popen that follow `executable`.
SHELL_POSITION = 5


def wrapper_for(program: Any) -> str | None:
    """The link to phasewall-sh that stands in for this program, if it is a shell."""
    if not isinstance(program, (str, bytes, os.PathLike)):
        return None
    name = os.path.basename(os.fsdecode(program))
    return os.path.join(os.path.dirname(HERE), name) if name in ("bash", "sh") else None


def wrap_popen(start: Callable[..., None]) -> Callable[..., None]:
    def wrapped(
        self: Any, args: Any, bufsize: int = -1, executable: Any = None, *rest: Any, **named: Any
    ) -> None:
        if named.get("shell") or any(rest[SHELL_POSITION : SHELL_POSITION + 1]):
            program = "sh"
        else:
            program = args[0] if isinstance(args, (list, tuple)) and args else args
        start(self, args, bufsize, wrapper_for(executable or program) or executable, *rest, **named)

    return wrapped


def wrap_exec(replace: Callable[..., Any]) -> Callable[..., Any]:
    def wrapped(path: Any, *rest: Any, **named: Any) -> Any:
        return replace(wrapper_for(path) or path, *rest, **named)

    return wrapped


def system(command: str | bytes) -> int:
    """As os.system, which gives a wait status."""
    code = subprocess.call(command, shell=True)
    return code << 8 if code >= 0 else -code


def load_hidden_module() -> None:
    """Loads the sitecustomize that this one hides, if there is one."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    this = sys.modules.pop(__name__)
    try:
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(__name__)
    finally:
        sys.modules["phasewall_sitecustomize"] = this
        sys.modules.setdefault(__name__, this)


def install() -> None:
    replacements: list[tuple[object, str, object]] = [
        (subprocess.Popen, "__init__", wrap_popen(subprocess.Popen.__init__)),
        (os, "system", system),
        (os, "execv", wrap_exec(os.execv)),
        (os, "execve", wrap_exec(os.execve)),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)


install()
load_hidden_module()
