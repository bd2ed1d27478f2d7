"""Drives librdkafka through confluent-kafka."""

from confluent_kafka import Consumer, Producer, TopicPartition
from task import ARGS, BROKER, TOPIC, VERB, batches


def produce() -> None:
    for codec, records in batches():
        producer = Producer(
            {"bootstrap.servers": BROKER, "compression.type": codec, "linger.ms": 50}
        )
        for value, millis in records:
            producer.produce(TOPIC, value, timestamp=millis)
        producer.flush()


def member(group: str, protocol: str) -> Consumer:
    return Consumer(
        {
            "bootstrap.servers": BROKER,
            "group.id": group,
            "group.protocol": protocol,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
        }
    )


def read(consumer: Consumer, count: int) -> None:
    consumer.subscribe([TOPIC])
    for message in consumer.consume(count):
        print((message.value() or b"").decode())
    consumer.commit(asynchronous=False)


def consume() -> None:
    consumer = member(TOPIC, "consumer")
    read(consumer, int(ARGS[0]))
    (found,) = consumer.offsets_for_times([TopicPartition(TOPIC, 0, int(ARGS[1]))])
    print(found.offset)
    consumer.close()


def transact() -> None:
    producer = Producer({"bootstrap.servers": BROKER, "transactional.id": TOPIC})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(TOPIC, b"aborted")
    producer.flush()
    producer.abort_transaction()
    producer.begin_transaction()
    producer.produce(TOPIC, b"committed")
    group = member(TOPIC, "classic").consumer_group_metadata()
    producer.send_offsets_to_transaction([TopicPartition(TOPIC, 0, 1)], group)
    producer.commit_transaction()
    reader = member(TOPIC + "-reader", "classic")
    read(reader, 1)
    reader.close()


{"produce": produce, "consume": consume, "transact": transact}[VERB]()
