"""Drives kafka-python 2.0 for the Go tests. Its arguments are FUNCTION BROKER TOPIC.

The function's other arguments come as JSON on standard input, and its result
goes as JSON to standard output. The client finds out the broker's version by
itself, as it does for most users.
"""

import itertools
import json
import sys
from collections.abc import Callable
from typing import TypedDict

import kafka  # type: ignore[import-untyped]

NULL = "<null>"


class Record(TypedDict):
    key: str
    value: str
    headers: str
    millis: int


def to_bytes(text: str) -> bytes | None:
    return None if text == NULL else text.encode()


def to_text(data: bytes | None) -> str:
    return NULL if data is None else data.decode()


def write(broker: str, topic: str, codec: str, records: list[Record]) -> None:
    producer = kafka.KafkaProducer(
        bootstrap_servers=broker,
        acks="all",
        compression_type=None if codec == "none" else codec,
    )
    sent = []
    for record in records:
        headers = (header.split(":") for header in record["headers"].split(","))
        sent.append(
            producer.send(
                topic,
                key=to_bytes(record["key"]),
                value=to_bytes(record["value"]),
                headers=[(name, to_bytes(value)) for name, value in headers],
                timestamp_ms=record["millis"],
            )
        )
    for future in sent:
        future.get()
    producer.close()


def read(broker: str, topic: str, offset: int, count: int) -> list[Record]:
    partition = kafka.TopicPartition(topic, 0)
    consumer = kafka.KafkaConsumer(bootstrap_servers=broker, auto_offset_reset="none")
    consumer.assign([partition])
    consumer.seek(partition, offset)
    records = []
    for expected, message in enumerate(itertools.islice(consumer, count), offset):
        if message.offset != expected:
            sys.exit(f"got offset {message.offset} instead of {expected}")
        records.append(
            Record(
                key=to_text(message.key),
                value=to_text(message.value),
                headers=",".join(f"{k}:{to_text(v)}" for k, v in message.headers),
                millis=message.timestamp,
            )
        )
    consumer.close()
    return records


def offsets_at(broker: str, topic: str, millis: list[int]) -> list[int]:
    partition = kafka.TopicPartition(topic, 0)
    consumer = kafka.KafkaConsumer(bootstrap_servers=broker)
    found = [consumer.offsets_for_times({partition: at})[partition] for at in millis]
    consumer.close()
    return [entry.offset for entry in found]


def read_in_group(broker: str, topic: str, group: str, count: int) -> list[str]:
    consumer = kafka.KafkaConsumer(
        topic,
        bootstrap_servers=broker,
        group_id=group,
        auto_offset_reset="earliest",
    )
    values = [to_text(m.value) for m in itertools.islice(consumer, count)]
    consumer.close()  # commits
    return values


def main() -> None:
    functions: dict[str, Callable[..., object]] = {
        "write": write,
        "read": read,
        "offsets_at": offsets_at,
        "read_in_group": read_in_group,
    }
    name, broker, topic = sys.argv[1:]
    result = functions[name](broker, topic, **json.load(sys.stdin.buffer))
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
