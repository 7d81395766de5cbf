#!/usr/bin/env python3
"""Writes cli/bin/layout.ld, which puts the functions that the shims usually run side by side.

    CARGO_PROFILE_RELEASE_STRIP=false cargo build --release && benches/layout.py target/release

It needs Linux, valgrind and nm. The commands are judged, never run.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The least share of the calls that must reach a function, for each tier.
TIERS = [0.5, 0.1, 0.015]
# valgrind knows neither Landlock nor this processor's own string functions, so it cannot report these.
STRING_FUNCTIONS = ["mem*-evex*.o", "strlen-evex.o", "strcmp-evex.o", "str*chr*-evex.o", "strcmp-avx2.o"]
SANDBOX = ["phasewall_sandbox", "landlock", "seccompiler", "phasewall_shim7confine"]
TEMPLATE = """/* Written by benches/layout.py. A name that is out of date costs only speed. */
SECTIONS { .rodata.grammar : { *(.rodata.ts_*) } } INSERT AFTER .eh_frame;
SECTIONS { .text.usual : {
RULES
}
.init : { KEEP(*(SORT_NONE(.init))) } } INSERT AFTER .text;
"""


class Rig:
    def __init__(self, binaries: Path, home: Path) -> None:
        self.home, self.project = home, home / "project"
        self.environment = {"HOME": str(home), "PATH": f"{binaries}:/usr/local/bin:/usr/bin:/bin"}
        self.project.mkdir()

    def run(self, *words: str, stdin: str = "") -> None:
        subprocess.run(
            words,
            input=stdin,
            text=True,
            cwd=self.project,
            env=self.environment,
            capture_output=True,
            check=False,
        )

    def functions(self, *words: str, stdin: str = "") -> set[str]:
        options = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--dump-before=execve"]
        with tempfile.TemporaryDirectory() as folder:
            self.run(
                "valgrind",
                *options,
                "--show-below-main=yes",
                f"--callgrind-out-file={folder}/%p",
                *words,
                stdin=stdin,
            )
            texts = [file.read_text() for file in Path(folder).iterdir()]
        names = {name for text in texts for name in re.findall(r"^c?fn=([\w.$]+)", text, re.MULTILINE)}
        if not any("phasewall" in name for name in names):
            sys.exit(f"valgrind saw no function of {words[0]}. Is it stripped?")
        return names

    def hook(self, event: str, tool: str, arguments: dict[str, str]) -> set[str]:
        payload = {
            "session_id": "s",
            "tool_use_id": "t",
            "cwd": str(self.project),
            "permission_mode": "default",
        }
        text = json.dumps({**payload, "hook_event_name": event, "tool_name": tool, "tool_input": arguments})
        return self.functions("phasewall-hook", "claude", stdin=text)


def sample_lines() -> list[str]:
    rows = [json.loads(line) for line in (ROOT / "tests/corpus/commands.jsonl").read_text().splitlines()]
    return [row["command"] for place, row in enumerate(rows) if row["expect"] == "allow" or place % 8 == 0]


def observe(rig: Rig) -> list[set[str]]:
    """The functions that ran, in tiers from the most used to the least."""
    rig.run("bash", str(ROOT / "tests/corpus/fixture.sh"), str(rig.project))
    rig.run("phasewall", "start", "bugfix", "--test", "true")
    calls = [rig.hook("PreToolUse", "Bash", {"command": line}) for line in sample_lines()]
    file = {"file_path": str(rig.project / "notes.txt"), "old_string": "a", "new_string": "b"}
    others = [
        rig.hook(event, tool, file) for event in ("PreToolUse", "PostToolUse") for tool in ("Read", "Edit")
    ]
    plain = rig.functions("phasewall-sh", "-c", "true")
    rig.run("phasewall", "stop")
    rig.run("phasewall", "start", "bugfix", "--test", "true", "--hardened")
    hardened = rig.functions("phasewall-sh", "-c", "true")
    counts = Counter(pattern for call in calls for pattern in {without_hash(name) for name in call})
    tiers = [{pattern for pattern, count in counts.items() if count >= share * len(calls)} for share in TIERS]
    return tiers + [{without_hash(name) for name in names} for names in (*others, plain, hardened)]


def without_hash(symbol: str) -> str:
    """A pattern for the symbol that holds for any build, in either of Rust's manglings."""
    return re.sub(r"(?<=17h)[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]{9,11}(?=_\d)|\.llvm\.\d+", "*", symbol)


def objects_by_function() -> dict[str, list[str]]:
    """The C libraries have a section for each object file, not for each function."""
    objects = defaultdict(list)
    for archive in ("libc.a", "libgcc_eh.a"):
        path = subprocess.check_output(["cc", f"-print-file-name={archive}"], text=True).strip()
        listing = subprocess.run(["nm", "-A", path], capture_output=True, text=True, check=True).stdout
        for member, name in re.findall(r":([^:\n]+\.o):\w+ [TtWi] (\S+)", listing):
            objects[name].append(f"*{archive}:{member}")
    return objects


def script(tiers: list[set[str]]) -> str:
    objects = objects_by_function()

    def rules_for(name: str) -> list[str]:
        return [f"{file}(.text .text.*)" for file in objects.get(name, [])] or [f"*(.text*.{name})"]

    rules = ["*crt*.o(.text)"] + [f"*libc.a:{file}(.text .text.*)" for file in STRING_FUNCTIONS]
    for tier in tiers:
        rules += sorted(rule for name in tier if not name.startswith("0x") for rule in rules_for(name))
    rules += [f"*(.text.*{name}*)" for name in SANDBOX]
    return TEMPLATE.replace("RULES", "\n".join(dict.fromkeys(rules)))


def main() -> None:
    with tempfile.TemporaryDirectory(dir=Path.home() / ".cache") as home:
        rig = Rig(Path(sys.argv[1]).resolve(), Path(home))
        try:
            (ROOT / "cli/bin/layout.ld").write_text(script(observe(rig)))
        finally:
            rig.run("phasewall", "daemon", "stop")


if __name__ == "__main__":
    main()
