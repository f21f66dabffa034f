"""Produces one event: produce.py BROKERS USER ITEM ACTION"""

import json
import sys
import uuid

from confluent_kafka import Producer


def produce(brokers: str, user: str, item: str, action: str) -> None:
    errors = []
    producer = Producer({"bootstrap.servers": brokers})
    # The id makes a retry harmless. No key is needed, and the time defaults to the message's.
    event = {"user": user, "item": item, "action": action, "id": str(uuid.uuid4())}
    producer.produce("nextact.events", json.dumps(event), on_delivery=lambda error, _: errors.append(error))
    producer.flush(30)
    if errors != [None]:
        sys.exit(f"the event was not delivered: {errors}")


if __name__ == "__main__":
    produce(*sys.argv[1:])
