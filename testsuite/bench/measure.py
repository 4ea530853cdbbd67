"""What the recording and scaling benchmarks share: the cost of one command."""
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    wall: float
    cpu: float
    """Seconds, of the command and of every process that it waited for."""
    mib: float


def measure(argv: list[str], stdin: str = "") -> Cost:
    """Runs a command in the current directory, and ends the benchmark if it fails."""
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as errors, \
            tempfile.NamedTemporaryFile("r") as peak:
        source.write(stdin.encode())
        source.seek(0)
        started = time.perf_counter()
        # A direct child would inherit this script's peak memory.
        child = subprocess.Popen(["time", "-f", "%M", "-o", peak.name, *argv], stdin=source,
                                 stdout=subprocess.DEVNULL, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        if child.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(argv)} failed:\n{errors.read().decode(errors='replace')}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read().split()[-1]) / 1024)


def least(argv: list[str], runs: int) -> Cost:
    costs = [measure(argv) for _ in range(runs)]
    return Cost(*(min(column) for column in zip(*costs)))


def disk_bytes(path: str) -> int:
    """The lengths of a file, or of all the files in a directory."""
    return sum(file.stat().st_size for file in [Path(path), *Path(path).rglob("*")] if file.is_file())


def figure(session: str, name: str) -> int:
    """A figure from the first record of a session."""
    for line in Path(session, "record").read_text().splitlines():
        if line.startswith(f"figure\t{name}\t"):
            return int(line.split("\t")[2])
    return 0
