"""MRR@10 of `implicit`'s models under the protocol of `nextact replay`.

    pip install implicit==0.7.3
    python benches/rivals.py LOG.csv.gz --target buy [--negative cancel]

The log has the columns user,item,action,time (Unix seconds) and is sorted by time. Each
model is fitted on counts of all actions at replay's six refits and is given the user's
live history. It may list items that the user has touched, but not barred ones.
"""

import argparse
import csv
import gzip
import json
import warnings
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import (
    BM25Recommender,
    CosineRecommender,
    TFIDFRecommender,
)
from implicit.utils import ParameterWarning
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

LEAD = 3600
REFITS = 6
LENGTH = 10


class Event(NamedTuple):
    user: int
    item: int
    action: str
    time: int


def rivals(threads: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    neighbours = {
        "bm25": BM25Recommender,
        "cosine": CosineRecommender,
        "tfidf": TFIDFRecommender,
    }
    for name, model in neighbours.items():
        for k in (20, 100):
            yield f"{name} K={k}", partial(model, K=k, num_threads=threads)
    als = partial(AlternatingLeastSquares, factors=64, random_state=0, num_threads=threads)
    for alpha, penalty in ((2, 10), (10, 30), (40, 100)):
        name = f"als alpha={alpha} lambda={penalty}"
        yield name, partial(als, alpha=alpha, regularization=penalty)


def read(path: str) -> list[Event]:
    """Users and items are numbered as they appear, so a model knows a prefix of each."""
    users: dict[str, int] = {}
    items: dict[str, int] = {}
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        return [
            Event(
                users.setdefault(row["user"], len(users)),
                items.setdefault(row["item"], len(items)),
                row["action"],
                int(row["time"]),
            )
            for row in csv.DictReader(file)
        ]


def find_cases(histories: dict[int, list[Event]], targets: set[str], cut: int) -> dict[tuple[int, int], list[int]]:
    """The items of first target actions, by when and for whom the list is asked."""
    cases = defaultdict(list)
    for user, history in histories.items():
        taken = set()
        for event in history:
            if event.action in targets and event.item not in taken:
                taken.add(event.item)
                asked = event.time - LEAD
                if asked >= cut and history[0].time < asked:
                    cases[asked, user].append(event.item)
    return cases


def before(events: list[Event], time: float) -> list[Event]:
    return events[: bisect_left(events, time, key=lambda event: event.time)]


def counts(events: list[Event]) -> csr_matrix:
    users, items = [event.user for event in events], [event.item for event in events]
    return csr_matrix((np.ones(len(events)), (users, items)))


def question(history: list[Event], barring: set[str], known_items: int) -> tuple[csr_matrix, set[int]]:
    """The user's live row of counts, and their barred items."""
    known = [event for event in history if event.item < known_items]
    row = Counter(event.item for event in known)
    matrix = csr_matrix((list(row.values()), list(row), [0, len(row)]), (1, known_items), dtype=float)
    return matrix, {event.item for event in known if event.action in barring}


def recommend(model: Any, row: csr_matrix, barred: set[int]) -> list[int]:
    items, scores = model.recommend(
        0,
        row,
        N=min(LENGTH + len(barred), row.shape[1]),
        filter_already_liked_items=False,
        recalculate_user=True,
    )
    ranked = zip(items.tolist(), scores, strict=True)
    return [item for item, score in ranked if score > 0 and item not in barred][:LENGTH]


def replay(events: list[Event], targets: set[str], negatives: set[str], threads: int) -> dict[str, object]:
    histories = defaultdict(list)
    for event in events:
        histories[event.user].append(event)
    cut, end = events[len(events) * 4 // 5].time, events[-1].time
    refits = [cut + (end - cut) * refit / REFITS for refit in range(REFITS)]
    cases = find_cases(histories, targets, cut)

    sums: dict[str, float] = defaultdict(float)
    for period, refit in enumerate(refits):
        training = counts(before(events, refit))
        barring, known_items = targets | negatives, training.shape[1]
        questions = [
            (question(before(histories[user], asked), barring, known_items), wanted)
            for (asked, user), wanted in cases.items()
            if bisect_right(refits, asked) - 1 == period
        ]
        for name, make in rivals(threads):
            model = make()
            model.fit(training, show_progress=False)
            for (row, barred), wanted in questions:
                places = enumerate(recommend(model, row, barred), 1)
                sums[name] += sum(1 / place for place, item in places if item in wanted)
    total = sum(map(len, cases.values()))
    models = {name: {"mrr@10": value / total} for name, value in sorted(sums.items(), key=lambda entry: -entry[1])}
    return {"cases": total, "models": models}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("--target", action="append", required=True)
    parser.add_argument("--negative", action="append", default=[])
    parser.add_argument("--threads", type=int, default=0, help="0 is all of them")
    args = parser.parse_args()
    # implicit converts its own weighted matrices, and then warns about it.
    warnings.simplefilter("ignore", ParameterWarning)
    with threadpool_limits(1, "blas"):
        report = replay(read(args.log), set(args.target), set(args.negative), args.threads)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
