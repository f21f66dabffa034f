"""Runs the rig and nextact, each in a process of its own, on loopback."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, build_opener

PATIENCE = 1800


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def rig(*args: object, threads: int = 0) -> Any:
    env = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    return json.loads(subprocess.check_output(["rig", *map(str, args)], env=env))


class Cost(NamedTuple):
    seconds: float
    mib: float


def cost(*args: object, output: Path = Path(os.devnull)) -> Cost:
    """Of one nextact command."""
    with output.open("wb") as out, tempfile.NamedTemporaryFile("r") as peak:
        # A child of this process would inherit its peak memory, so GNU time starts it.
        command = ["/usr/bin/time", "-f", "%M", "-o", peak.name, "nextact", *map(str, args)]
        started = time.perf_counter()
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{args} failed: {done.stderr}")
        return Cost(time.perf_counter() - started, int(peak.read()) / 1024)


@contextmanager
def running(*args: object) -> Iterator["subprocess.Popen[bytes]"]:
    env = {"NEXTACT_LOG": "error"} | os.environ
    with subprocess.Popen(list(map(str, args)), stdout=subprocess.PIPE, env=env) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def broker() -> Iterator[str]:
    with running("rig", "broker") as process:
        assert process.stdout
        yield json.loads(process.stdout.readline())["brokers"]


@dataclass
class Worker:
    process: "subprocess.Popen[bytes]"
    address: str
    folder: Path
    flags: list[object]
    snapshot_seconds: int

    def get(self, path: str) -> str:
        with build_opener(ProxyHandler({})).open(f"http://{self.address}{path}") as answer:
            return str(answer.read().decode())

    def metric(self, name: str) -> float:
        try:
            found = re.search(rf"^nextact_{name} (.*)", self.get("/metrics"), re.MULTILINE)
        except OSError:
            return 0
        return float(found[1]) if found else 0

    def wait(self, condition: Callable[[], bool], every: float = 0.1) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("the worker stopped or is stuck")
            time.sleep(every)

    def has_stored(self, events: int) -> bool:
        return self.metric("events_stored_total") >= events

    def store(self, events: int) -> None:
        """Waits until so many events are stored, their lists are out, and snapshots hold them."""
        self.wait(lambda: self.has_stored(events))
        self.wait(lambda: self.is_still("snapshots_total") and self.metric("lists_waiting_seconds") < 1)

    def is_still(self, metric: str) -> bool:
        before = self.metric(metric)
        time.sleep(self.snapshot_seconds + 1)
        return self.metric(metric) == before

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def worker(brokers: str, target: str, *more: str, snapshot_seconds: int = 60) -> Iterator[Worker]:
    with tempfile.TemporaryDirectory() as folder:
        address = free_address()
        flags: list[object] = ["--brokers", brokers, "--target", target, "--store", f"{folder}/store", *more]
        own = ["--state-dir", f"{folder}/state", "--http", address, "--snapshot-every", f"{snapshot_seconds}s"]
        with running("nextact", "worker", *flags, *own) as process:
            yield Worker(process, address, Path(folder), flags, snapshot_seconds)
