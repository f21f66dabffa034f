"""Memory and time on simulated logs: copies of Globo, each with users and items of its own."""

import time
from pathlib import Path

from processes import broker, cost, row, worker


def simulate(source: Path, copies: int, path: Path) -> int:
    header, *rows = source.read_text().splitlines(keepends=True)
    with path.open("w") as log:
        log.write(header)
        for line in rows:
            user, rest = line.split(",", 1)
            log.writelines(f"{copy}-{user},{copy}-{rest}" for copy in range(copies))
    return len(rows) * copies


def measure(folder: Path, copies: int) -> None:
    log = folder / "simulated.csv"
    events = simulate(folder / "globo.csv", copies, log)
    with broker() as brokers, worker(brokers, "click", snapshot_seconds=15) as ours:
        started = time.perf_counter()
        cost("send", log, *ours.flags)
        ours.wait(lambda: ours.metric("events_stored_total") >= events)
        row(f"{events:,} events", "sent and stored", f"{time.perf_counter() - started:.0f} s")
        ours.store(events)
        for name in ("a refit", "a refit with nothing new"):
            seconds, mib = cost("trainer", "--once", *ours.flags)
            row("", name, f"{seconds:.1f} s, {mib:,.0f} MiB")
        ours.wait(lambda: ours.metric("model_swaps_total") > 0)
        uploaded = ours.metric("snapshot_bytes_total")
        row("", "snapshots", f"{uploaded / events:.0f} bytes an event")

        log.write_text("user,item,action,time\n" + "".join(f"0-{n},0-1,click,1510600000\n" for n in range(10_000)))
        cost("send", log, *ours.flags)
        ours.store(events + 10_000)
        row("", "snapshots of 10,000 more", f"{(ours.metric('snapshot_bytes_total') - uploaded) / 1e6:.1f} MB")
        row("", "the worker's peak", f"{ours.peak_mib():,.0f} MiB")


def run(folder: Path) -> None:
    for copies in (1, 10):
        measure(folder, copies)
