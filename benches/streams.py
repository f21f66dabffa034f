"""The live paths on Globo's clicks: draining a backlog, an event to its list, and HTTP."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from processes import broker, cost, free_address, rig, row, running, worker

EVENT_RATE, REQUEST_RATE, SECONDS = 5_000, 3_000, 30


def backlog(folder: Path) -> None:
    log = folder / "globo.csv"
    with broker() as brokers:
        events = rig("fill", brokers, log)["events"]
        relay = rig("drain", brokers, events)["events_per_second"]
        quix = float(subprocess.check_output([sys.executable, Path(__file__).with_name("quix_sessions.py"), brokers]))
    with broker() as brokers:
        rig("fill", brokers, log)
        with worker(brokers, "click") as ours:
            # Like the peers, it is timed once events flow. What it has read by then does not count.
            ours.wait(lambda: ours.metric("messages_total") > 0, every=0.01)
            started, early = time.perf_counter(), ours.metric("messages_total")
            ours.wait(lambda: ours.metric("events_stored_total") == events)
            rate = (events - early) / (time.perf_counter() - started)
    for name, peer in (("Quix Streams", quix), ("a bare relay", relay)):
        row("Kafka to stored sessions, globo", f"{rate:,.0f}/s", f"{name} {peer:,.0f}/s", f"{rate / peer:.2f}")


def show_waits(path: str, waits: dict[str, Any], *more: object) -> None:
    row(path, *(f"{waits[f'p{percent}_ms']:.1f} ms" for percent in (50, 90, 99)), *more)


def serving(folder: Path) -> None:
    log = folder / "globo.csv"
    with broker() as brokers, running("rig", "relay", brokers):
        show_waits("Event to list, a bare relay", rig("load", brokers, log, EVENT_RATE, SECONDS))
    with broker() as brokers:
        events = rig("fill", brokers, log)["events"]
        with worker(brokers, "click", snapshot_seconds=10) as ours:
            ours.store(events)
            cost("trainer", "--once", *ours.flags)
            ours.wait(lambda: ours.metric("model_swaps_total") > 0)
            show_waits("HTTP list, during a sweep", rig("http", ours.address, log, REQUEST_RATE, SECONDS))
            # Another setting, so that there is something to fit from the start.
            refits = ["--train-every", "1s", "--set", "blend.horizon=1day", "--http", free_address()]
            with running("nextact", "trainer", *ours.flags, *refits):
                waits = rig("load", brokers, log, EVENT_RATE, SECONDS)
            show_waits("Event to list, during refits and a sweep", waits, f"{waits['lists']:,} lists")
