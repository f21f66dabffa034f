"""Writes a simulated shop's exports to the current folder: events.csv and items.csv."""

import csv
import random
from datetime import UTC, datetime, timedelta

DEPARTMENTS = ["Outdoor", "Kitchen", "Garden"]
PRODUCTS = 30


def write_items() -> None:
    with open("items.csv", "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["sku", "title", "category", "in_stock"])
        for department in DEPARTMENTS:
            for number in range(PRODUCTS):
                in_stock = "no" if number == 1 else "yes"
                rows.writerow([sku(department, number), f"{department} product {number}", department, in_stock])


def write_events(chance: random.Random) -> None:
    time = datetime.now(UTC) - timedelta(days=30)
    with open("events.csv", "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["event_time", "customer_id", "event_type", "sku"])
        for _ in range(4000):
            time += timedelta(seconds=chance.randrange(600))
            customer = chance.randrange(300)
            item = sku(DEPARTMENTS[customer % 3], min(chance.randrange(PRODUCTS), chance.randrange(PRODUCTS)))
            for action, share in [("view", 1.0), ("cart", 0.3), ("purchase", 0.5)]:
                if chance.random() >= share:
                    break
                time += timedelta(seconds=chance.randrange(120))
                rows.writerow([f"{time:%Y-%m-%d %H:%M:%S}", f"c{customer}", action, item])


def sku(department: str, number: int) -> str:
    return f"{department[:3].upper()}-{number}"


if __name__ == "__main__":
    write_items()
    write_events(random.Random(1))
