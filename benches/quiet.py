"""What a worker costs when little happens, and how good the lists on its topic then are."""

import json
import time
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from processes import PARTITIONS, Worker, broker, cost, row, topic, worker

STORED, IDLE_SECONDS, VISIT_GAP, DAY = 400_000, 90, 1_800, 86_400
# Freshness takes hours to show, so the log and the routine sweep both run this many times faster.
SPEED, HOURS, WARM_UP_HOURS, IDLE_SWEEP_RATE = 30, 4, 1, 15
MONTH_EVENTS, MONTHS, RECALL_SECONDS = 500_000, (3, 12), 10

Event = tuple[str, str, int]


def read(path: Path, count: int) -> list[Event]:
    with path.open() as log:
        cells = (line.split(",") for line in islice(log, 1, count + 1))
        return [(user, item, int(second)) for user, item, _, second in cells]


def send(ours: Worker, events: Iterable[Event], path: Path) -> None:
    with path.open("w") as log:
        log.write("user,item,action,time\n")
        log.writelines(f"{user},{item},click,{second}\n" for user, item, second in events)
    cost("send", path, *ours.flags)


class Site:
    """Produces events, and keeps each user's last message as a site's cache would."""

    def __init__(self, brokers: str) -> None:
        self.producer = Producer({"bootstrap.servers": brokers})
        self.consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic("site"), "fetch.wait.max.ms": 50})
        self.consumer.assign([TopicPartition(topic("recommendations"), it, OFFSET_BEGINNING) for it in range(PARTITIONS)])
        self.lists: dict[str, bytes] = {}

    def follow(self, seconds: float = 0) -> int:
        messages = self.consumer.consume(10_000, max(seconds, 0))
        self.lists.update((bytes(it.key() or b"").decode(), it.value() or b"") for it in messages)
        return len(messages)

    def catch_up(self) -> None:
        while self.follow(1) > 1_000:
            pass

    def produce(self, event: Event) -> None:
        user, item, second = event
        self.producer.produce(topic("events"), json.dumps({"user": user, "item": item, "action": "click", "time": second}))
        self.producer.poll(0)


def items_of(message: str | bytes) -> list[str]:
    return [entry["item"] for entry in json.loads(message)["items"]]


def idle_cost(ours: Worker, site: Site, events: list[Event]) -> str:
    """At one event a second."""
    lists, cpu = ours.metric("lists_published_total"), ours.cpu_seconds()
    for event in events:
        site.produce(event)
        time.sleep(1)
    per_minute = (ours.metric("lists_published_total") - lists) * 60 / len(events)
    return f"{per_minute:,.0f} lists published a minute, {(ours.cpu_seconds() - cpu) / len(events):.3f} cores"


def freshness(ours: Worker, site: Site, stored: list[Event], events: list[Event]) -> None:
    """The MRR of each returning visit's first click: in the list on the topic, and in one made at that moment."""
    last_seen, sums, cases = {user: second for user, _, second in stored}, [0.0, 0.0], 0
    first, started = events[0][2], time.monotonic()
    for user, item, second in events:
        if second > first + HOURS * 3_600:
            break
        site.follow()
        time.sleep(max(0, started + (second - first) / SPEED - time.monotonic()))
        if second > max(first + WARM_UP_HOURS * 3_600, last_seen.get(user, second) + VISIT_GAP):
            cases += 1
            for side, items in enumerate((items_of(site.lists[user]), items_of(ours.get(f"/v1/users/{user}/list")))):
                sums[side] += 1 / (items.index(item) + 1) if item in items else 0
        last_seen[user] = second
        site.produce((user, item, second))
    published, fresh = (total / cases for total in sums)
    row(f"MRR of {cases:,} returning visits", f"{published:.4f} on the topic, {fresh:.4f} fresh: {published / fresh:.0%}")


def withdraw(ours: Worker, site: Site, item: str) -> None:
    text = f'"item":"{item}","score"'.encode()
    holders = [user for user, message in site.lists.items() if text in message]
    count, made, started = len(holders), ours.lists_made(), time.perf_counter()
    site.producer.produce(topic("items"), key=item, value=None)
    while holders or time.perf_counter() < started + (0 if count else 5):
        site.follow(0.05)
        while holders and text not in site.lists[holders[-1]]:
            holders.pop()
    spent = f"{time.perf_counter() - started:.1f} s, {ours.lists_made() - made:,.0f} lists made"
    row(f"Withdrawing an item that {count:,} lists hold", spent)


def idle(folder: Path) -> None:
    events = read(folder / "globo.csv", 2 * STORED)
    stored, slow, later = events[:STORED], events[STORED:][:IDLE_SECONDS], events[STORED + IDLE_SECONDS :]
    with broker() as brokers, worker(brokers, "click", snapshot_seconds=15) as ours:
        ours.wait(ours.is_ready)
        send(ours, stored, folder / "stored.csv")
        ours.store(STORED)
        ours.train()
        ours.restart("--set", "snapshot_every=1m")
        site = Site(brokers)
        site.catch_up()
        row(f"One event a second, {len(site.lists):,} users", idle_cost(ours, site, slow))
        ours.restart("--set", f"idle_sweep_rate={IDLE_SWEEP_RATE * SPEED}", "--set", f"sweep_every={10_000 // SPEED}ms")
        freshness(ours, site, stored + slow, later)
        ours.restart()
        ours.wait(ours.is_calm)
        site.catch_up()
        held = Counter(item for message in site.lists.values() for item in items_of(message))
        for holders in (1_000, len(site.lists)):
            withdraw(ours, site, min(held, key=lambda item: abs(held[item] - holders)))
        withdraw(ours, site, "held-by-nobody")
        site.producer.flush()


def year(folder: Path) -> None:
    """Simulated: each month is Globo's start, stretched to 30 days, with users and items of its own."""
    month = read(folder / "globo.csv", MONTH_EVENTS)
    start, stretch, sent = month[0][2], 30 * DAY / (month[-1][2] - month[0][2] + 1), 0

    def of_month(number: int) -> Iterable[Event]:
        for user, item, second in month:
            yield f"{number}-{user}", f"{number}-{item}", start + 30 * DAY * number + int((second - start) * stretch)

    # The quickest model to fit, on two months' events, so that reading the store shows.
    flags = "--model", "cosine", "--set", f"train_events={2 * MONTH_EVENTS}", "--set", "sweep_rate=50000"
    with broker() as brokers, worker(brokers, "click", *flags, snapshot_seconds=15) as ours:
        ours.wait(ours.is_ready)
        for months in MONTHS:
            before = int(ours.metric("events_stored_total"))
            send(ours, (event for number in range(sent, months) for event in of_month(number)), folder / "year.csv")
            ours.store(before + (months - sent) * MONTH_EVENTS)
            refit, restart, sent = ours.train(), ours.restart(), months
            ours.wait(ours.is_calm)
            latest = [(user, item, second + 1) for user, item, second in of_month(months - 1)][-IDLE_SECONDS // 2 :]
            refresh = idle_cost(ours, site := Site(brokers), latest)
            cpu = ours.cpu_seconds()
            site.producer.produce(topic("items"), key="held-by-nobody", value=None)
            time.sleep(RECALL_SECONDS)
            refresh += f", {ours.cpu_seconds() - cpu:.1f} CPU-seconds in the {RECALL_SECONDS} s after a withdrawal"
            row(f"{months} months", f"restart {restart:.1f} s", f"refit {refit.seconds:.1f} s", refresh, f"{ours.mib():.0f} MiB")
