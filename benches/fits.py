"""Fits and lists, beside the fastest libraries on PyPI. Each figure is the best of its runs."""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import similaripy
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from irspack import IALSRecommender
from processes import rig, row
from scipy.sparse import csr_matrix, diags
from sparse_dot_topn import sp_matmul_topn
from threadpoolctl import threadpool_limits

LOGS = ("ml-1m", "globo")
ALPHA, PENALTY, ITERATIONS = 40, 0.001, 10
# A peer that takes longer than this is run only once.
REPEAT_SECONDS = 5
THREADS = len(os.sched_getaffinity(0))


def counts(path: Path) -> csr_matrix:
    log = pd.read_csv(path)
    cells = log.user.factorize()[0], log.item.factorize()[0]
    return csr_matrix((np.ones(len(log), np.float32), cells))


def best(work: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 3 and max(times, default=0) < REPEAT_SECONDS:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def ours(*args: object, threads: int = 0) -> dict[str, float]:
    runs = [rig("model", *args, threads=threads)]
    while len(runs) < 3 and runs[0]["fit_seconds"] < REPEAT_SECONDS:
        runs.append(rig("model", *args, threads=threads))
    fit, rate = min(run["fit_seconds"] for run in runs), max(run["lists_per_second"] for run in runs)
    return {"fit": fit, "rate": rate, "loss": runs[0]["loss"]}


def compare_fits(path: str, seconds: float, peers: dict[str, float]) -> None:
    theirs = ", ".join(f"{name} {value:.2f} s" for name, value in sorted(peers.items(), key=lambda peer: peer[1]))
    row(path, f"{seconds:.2f} s", theirs, f"{min(peers.values()) / seconds:.2f}")


def compare_lists(path: str, rate: float, peer: float) -> None:
    row(path, f"{rate:,.0f}/s", f"implicit {peer:,.0f}/s", f"{rate / peer:.2f}")


def fitted(make: Callable[[], Any], matrix: csr_matrix) -> Any:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, "blas"):
        model = make()
        model.fit(matrix, show_progress=False)
    return model


def list_rate(model: Any, matrix: csr_matrix) -> float:
    users = np.arange(matrix.shape[0])
    return len(users) / best(partial(model.recommend, users, matrix, N=10))[0]


def by_sparse_dot(baskets: csr_matrix) -> Any:
    unit = (baskets @ diags(baskets.sum(0).A1 ** -0.5)).tocsr()
    return sp_matmul_topn(unit.T.tocsr(), unit, top_n=101, n_threads=THREADS)


def neighbours(folder: Path) -> None:
    for log in LOGS:
        path = folder / f"{log}.csv"
        baskets = counts(path).sign()
        seconds, model = best(partial(fitted, partial(CosineRecommender, K=100), baskets))
        peers = {
            "implicit": seconds,
            "similaripy": best(partial(similaripy.cosine, baskets.T, k=100, verbose=False))[0],
            "sparse_dot_topn": best(partial(by_sparse_dot, baskets))[0],
        }
        cosine, peer_rate = ours(path, "cosine", "cosine.neighbours=100"), list_rate(model, baskets.astype(float))
        compare_fits(f"Cosine neighbours, k = 100, {log}", cosine["fit"], peers)
        compare_lists(f"Lists from them, {log}", cosine["rate"], peer_rate)


def blend(folder: Path) -> None:
    """No peer makes such lists. In Deskdrop touched items are candidates too, and carry `intent`."""
    for log in (*LOGS, "deskdrop"):
        flags = ["--target", "like"] if log == "deskdrop" else []
        rate = ours(folder / f"{log}.csv", "blend", *flags)["rate"]
        row(f"Lists from `blend`, {log}", f"{rate:,.0f}/s")


def loss(matrix: csr_matrix, users: Any, items: Any) -> float:
    """What `wrmf` minimises."""
    users, items, cells = users.astype(float), items.astype(float), matrix.tocoo()
    total = ((users.T @ users) * (items.T @ items)).sum() + PENALTY * ((users**2).sum() + (items**2).sum())
    for part in np.array_split(np.arange(cells.nnz), 100):
        dots = np.einsum("ij,ij->i", users[cells.row[part]], items[cells.col[part]])
        total += ((1 + ALPHA * cells.data[part]) * (1 - dots) ** 2 - dots**2).sum()
    return float(total)


def by_irspack(matrix: csr_matrix, width: int) -> Any:
    same_loss = {"alpha0": 1.0, "reg": PENALTY, "nu": 0.0, "loss_type": "ORIGINAL"}
    with redirect_stdout(None):
        return IALSRecommender(ALPHA * matrix, width, train_epochs=ITERATIONS, n_threads=THREADS, **same_loss).learn()


def factors(folder: Path) -> None:
    for log in LOGS:
        path = folder / f"{log}.csv"
        matrix = counts(path)
        confidence = ALPHA * matrix + matrix.sign()
        for width in (64, 200):
            als = partial(AlternatingLeastSquares, width, PENALTY, iterations=ITERATIONS, random_state=0)
            implicit_seconds, implicit = best(partial(fitted, als, confidence))
            irspack_seconds, irspack = best(partial(by_irspack, matrix, width))
            wrmf = ours(path, "wrmf", f"wrmf.factors={width}")
            peers = {"implicit": implicit_seconds, "irspack": irspack_seconds}
            compare_fits(f"`wrmf`, {width} factors, {log}", wrmf["fit"], peers)
            losses = {
                "implicit": loss(matrix, implicit.user_factors, implicit.item_factors),
                "irspack": loss(matrix, irspack.get_user_embedding(), irspack.get_item_embedding()),
            }
            row("Its loss", f"{wrmf['loss']:,.0f}", ", ".join(f"{n} {v:,.0f}" for n, v in losses.items()), "")
            if width == 64:
                compare_lists(f"Lists from them, {log}", wrmf["rate"], list_rate(implicit, matrix))


def dense_gcp(baskets: Any) -> list[Any]:
    """Each basket is weighed by the items and the pairs that it shares with the user's."""
    pairs = baskets.T @ baskets
    shares = np.triu(1 / np.maximum(pairs, 1))
    lists = []
    for basket in baskets:
        own = np.flatnonzero(basket)
        shared = baskets[:, own]
        scores = ((shared @ shares[np.ix_(own, own)]) * shared).sum(1) @ baskets
        scores[own] = 0
        lists.append(np.argpartition(-scores, 10)[:10])
    return lists


def gcp(folder: Path) -> None:
    path = folder / "ml-100k.csv"
    baskets = counts(path).sign().toarray()
    with threadpool_limits(1):
        peer = best(partial(dense_gcp, baskets))[0]
    run = ours(path, "gcp", threads=1)
    seconds = run["fit"] + len(baskets) / run["rate"]
    compare_fits("`gcp`, d = 2, all of ml-100k, one core", seconds, {"dense NumPy": peer})
