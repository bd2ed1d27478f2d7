"""Drives aiokafka."""

import asyncio

from aiokafka import (  # type: ignore[import-untyped]
    AIOKafkaConsumer,
    AIOKafkaProducer,
    TopicPartition,
)
from task import ARGS, BROKER, TOPIC, VERB, batches

PARTITION = TopicPartition(TOPIC, 0)


async def produce() -> None:
    for codec, records in batches():
        async with AIOKafkaProducer(
            bootstrap_servers=BROKER,
            compression_type=None if codec == "none" else codec,
            linger_ms=50,
            enable_idempotence=True,
        ) as producer:
            sent = [await producer.send(TOPIC, v, timestamp_ms=at) for v, at in records]
            await asyncio.gather(*sent)


def member(group: str) -> AIOKafkaConsumer:
    return AIOKafkaConsumer(
        TOPIC,
        bootstrap_servers=BROKER,
        group_id=group,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    )


async def consume() -> None:
    async with member(TOPIC) as consumer:
        for _ in range(int(ARGS[0])):
            print((await consumer.getone()).value.decode())
        await consumer.commit()
        found = await consumer.offsets_for_times({PARTITION: int(ARGS[1])})
        print(found[PARTITION].offset)


async def transact() -> None:
    producer = AIOKafkaProducer(bootstrap_servers=BROKER, transactional_id=TOPIC)
    async with producer:
        await producer.begin_transaction()
        await producer.send_and_wait(TOPIC, b"aborted")
        await producer.abort_transaction()
        async with producer.transaction():
            await producer.send_and_wait(TOPIC, b"committed")
            await producer.send_offsets_to_transaction({PARTITION: 1}, TOPIC)
    async with member(TOPIC + "-reader") as consumer:
        print((await consumer.getone()).value.decode())


asyncio.run({"produce": produce, "consume": consume, "transact": transact}[VERB]())
