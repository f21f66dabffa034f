"""Every command, endpoint and file format, on a small input and a large one.

Both are The Complete Journey, whose histories are long: a hundredth of its households, and all of them.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import pandas as pd
from processes import Worker, broker, cost, row, worker

LATELY = 5_000

Timings = Iterator[tuple[str, str]]


def seconds(*args: object) -> str:
    return f"{cost(*args).seconds:.2f} s"


def formats(log: pd.DataFrame, folder: Path) -> Timings:
    log.to_csv(folder / "log.csv", index=False)
    log.to_csv(folder / "log.tsv", index=False, sep="\t")
    log.to_csv(folder / "log.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1})
    log.to_json(folder / "log.jsonl", orient="records", lines=True, date_format="iso")
    log.to_parquet(folder / "log.parquet", index=False)
    for suffix in ("csv", "tsv", "csv.gz", "jsonl", "parquet"):
        yield f"`check`, {suffix}", seconds("check", folder / f"log.{suffix}")


def offline(path: Path) -> Timings:
    yield "`replay`", seconds("replay", path)
    yield "`evaluate`, time split", seconds("evaluate", path)
    yield "`evaluate`, leave one out", seconds("evaluate", path, "--protocol", "leave-one-out", "--hold-out", "last")
    yield "`local --once`", seconds("local", path, "--once")


def endpoints(ours: Worker, user: int, item: int) -> Timings:
    def once(path: str) -> float:
        started = time.perf_counter()
        ours.get(path.replace("USER", str(user)).replace("ITEM", str(item)))
        return time.perf_counter() - started

    of_user = [f"/v1/users/USER/{name}" for name in ("list", "sessions", "events")]
    others = ["/v1/items/ITEM/similar", "/v1/basket?item=ITEM", "/v1/trending", "/dashboard.json", "/metrics"]
    placements = ["next?user=USER", "together?user=USER&item=ITEM", "again?user=USER", "best-sellers"]
    for path in of_user + [f"/v1/lists/{placement}" for placement in placements] + others:
        yield f"`{path}`", f"{1000 * median(once(path) for _ in range(9)):.1f} ms"


def live(log: pd.DataFrame, path: Path) -> Timings:
    feed, busiest = path.with_name("items.csv"), log.user.mode()[0]
    log[["item"]].drop_duplicates().to_csv(feed, index=False)
    with broker() as brokers, worker(brokers, "buy", "--set", "holdout=0.1", snapshot_seconds=2) as ours:
        yield "`catalogue`", seconds("catalogue", feed, *ours.flags)
        yield "`send`", seconds("send", path, *ours.flags)
        # `report` counts only what happens after the worker's start.
        log.tail(LATELY).assign(user=range(-LATELY, 0), time=int(time.time())).to_csv(feed, index=False)
        cost("send", feed, *ours.flags)
        ours.store(len(log) + LATELY)
        yield "`trainer --once`", seconds("trainer", "--once", *ours.flags)
        ours.wait(lambda: ours.metric("model_swaps_total") > 0)
        yield from endpoints(ours, busiest, log.item.mode()[0])
        for command in ("export", "lists", "report", "status", "models", "dead-letters"):
            yield f"`{command}`", seconds(command, *ours.flags)
        yield "`export --user`", seconds("export", "--user", busiest, *ours.flags)
        yield "`purge --dry-run`", seconds("purge", "--action", "buy", "--dry-run", *ours.flags)
        yield "`forget`", seconds("forget", busiest, *ours.flags)


def run(folder: Path) -> None:
    names = {"household_id": "user", "product_id": "item", "transaction_timestamp": "time"}
    whole = pd.read_parquet(folder / "groceries.parquet").rename(columns=names).assign(action="buy")
    table, path = defaultdict(list), folder / "log.parquet"
    for log in (whole[whole.user % 100 == 0], whole):
        table["Events"].append(f"{len(log):,}")
        for name, figure in (*formats(log, folder), *offline(path), *live(log, path)):
            table[name].append(figure)
    for name, figures in table.items():
        row(name, *figures)
    row("`replay`, Deskdrop", seconds("replay", folder / "deskdrop.csv", "--target", "like"), "")
