"""Times nextact beside its peers, and prints Markdown. `benches/run` sets it up."""

import argparse
import gzip
import shutil
import tempfile
from pathlib import Path

import breadth
import fits
import logins
import placements
import quiet
import scale
import streams

PARTS = {
    "neighbours": fits.neighbours,
    "factors": fits.factors,
    "gcp": fits.gcp,
    "blend": fits.blend,
    "backlog": streams.backlog,
    "encodings": streams.encodings,
    "serving": streams.serving,
    "placements": placements.run,
    "logins": logins.run,
    "catalogue": placements.memory,
    "idle": quiet.idle,
    "year": quiet.year,
    "storing": lambda folder: scale.run(folder, refits=False),
    "scale": scale.run,
    "snapshots": scale.snapshots,
    "breadth": breadth.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="the folder of globo.csv.gz and deskdrop.csv.gz")
    parser.add_argument("more_logs", type=Path, help="the folder of ml-100k.csv, ml-1m.csv and groceries.parquet")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)}")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for log in ("globo", "deskdrop"):
            with gzip.open(args.logs / f"{log}.csv.gz") as packed, (folder / f"{log}.csv").open("wb") as plain:
                shutil.copyfileobj(packed, plain)
        for log in ("ml-100k.csv", "ml-1m.csv", "groceries.parquet"):
            shutil.copy(args.more_logs / log, folder)
        for part in args.parts:
            print(f"\n## {part}\n")
            PARTS[part](folder)


if __name__ == "__main__":
    main()
