"""Produces standard input with confluent-kafka: a JSON line of topic, partition, key and value."""

import json
import sys

from confluent_kafka import Producer

failures = []
producer = Producer({"bootstrap.servers": sys.argv[1], "compression.type": "zstd"})
for line in sys.stdin:
    producer.produce(**json.loads(line), on_delivery=lambda error, _: error and failures.append(error))
if producer.flush(30) or failures:
    sys.exit(f"not everything was delivered: {failures}")
