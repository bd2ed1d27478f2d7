"""Drives the current kafka-python."""

import itertools

import kafka  # type: ignore[import-untyped]
from task import ARGS, BROKER, TOPIC, VERB, batches

PARTITION = kafka.TopicPartition(TOPIC, 0)


def produce() -> None:
    for codec, records in batches():
        producer = kafka.KafkaProducer(
            bootstrap_servers=BROKER,
            compression_type=None if codec == "none" else codec,
            linger_ms=50,
        )
        for sent in [producer.send(TOPIC, v, timestamp_ms=at) for v, at in records]:
            sent.get()
        producer.close()


def read(group: str, count: int) -> kafka.KafkaConsumer:
    consumer = kafka.KafkaConsumer(
        TOPIC,
        bootstrap_servers=BROKER,
        group_id=group,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    )
    for message in itertools.islice(consumer, count):
        print(message.value.decode())
    return consumer


def consume() -> None:
    consumer = read(TOPIC, int(ARGS[0]))
    print(consumer.offsets_for_times({PARTITION: int(ARGS[1])})[PARTITION].offset)
    consumer.close()  # commits


def transact() -> None:
    producer = kafka.KafkaProducer(bootstrap_servers=BROKER, transactional_id=TOPIC)
    producer.init_transactions()
    producer.begin_transaction()
    producer.send(TOPIC, b"aborted").get()
    producer.abort_transaction()
    producer.begin_transaction()
    producer.send(TOPIC, b"committed")
    offsets = {PARTITION: kafka.OffsetAndMetadata(1, "", -1)}
    producer.send_offsets_to_transaction(offsets, TOPIC)
    producer.commit_transaction()
    producer.close()
    read(TOPIC + "-reader", 1).close()


{"produce": produce, "consume": consume, "transact": transact}[VERB]()
