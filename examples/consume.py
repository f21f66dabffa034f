"""Keeps every user's current list, and exits with one user's: consume.py BROKERS USER"""

import json
import sys
import uuid

from confluent_kafka import Consumer, KafkaException


def first_list_of(brokers: str, wanted: str) -> list[str]:
    # A group of its own, from the start: the topic is compacted, so this reads the current state.
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": str(uuid.uuid4()), "auto.offset.reset": "earliest"})
    consumer.subscribe(["nextact.recommendations"])
    versions: dict[str, int] = {}
    lists: dict[str, list[str]] = {}
    while wanted not in lists:
        message = consumer.poll(1)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        user, payload = (message.key() or b"").decode(), message.value()
        # A worker that was paused may publish an old list late, so the highest version counts.
        version = int(dict(message.headers() or []).get("nextact-version") or 0)
        if version <= versions.get(user, 0):
            continue
        versions[user] = version
        if payload is None:  # The user was forgotten.
            lists.pop(user, None)
        else:
            lists[user] = [entry["item"] for entry in json.loads(payload)["items"]]
    consumer.close()
    return lists[wanted]


if __name__ == "__main__":
    print("Recommended:", *first_list_of(*sys.argv[1:]))
