// Drives KafkaJS. clients_test.go says what each verb does.
const { Kafka, CompressionTypes, Partitioners, logLevel } = require("kafkajs");

const PER_CODEC = 200;
const [verb, broker, topic, ...args] = process.argv.slice(2);
const kafka = new Kafka({ brokers: [broker], logLevel: logLevel.NOTHING });

async function connected(client) {
  await client.connect();
  return client;
}

async function produce() {
  const producer = await connected(kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner }));
  for (const [i, codec] of args.slice(1).entries()) {
    const messages = Array.from({ length: PER_CODEC }, (_, j) => i * PER_CODEC + j).map((n) => ({
      value: String(n).padStart(200, "0"),
      timestamp: String(Number(args[0]) + 10 * n),
    }));
    await producer.send({ topic, messages, compression: codec === "gzip" ? CompressionTypes.GZIP : CompressionTypes.None });
  }
  await producer.disconnect();
}

async function read(groupId, count) {
  const consumer = await connected(kafka.consumer({ groupId, maxWaitTimeInMs: 100 }));
  await consumer.subscribe({ topic, fromBeginning: true });
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, (event) => reject(event.payload.error));
    const eachMessage = async ({ message }) => {
      console.log(message.value.toString());
      if (--count === 0) resolve();
    };
    consumer.run({ eachMessage }).catch(reject);
  });
  await consumer.disconnect(); // commits
}

async function consume() {
  await read(topic, Number(args[0]));
  const admin = await connected(kafka.admin());
  const [found] = await admin.fetchTopicOffsetsByTimestamp(topic, Number(args[1]));
  console.log(found.offset);
  await admin.disconnect();
}

async function transact() {
  const producer = await connected(kafka.producer({ transactionalId: topic, maxInFlightRequests: 1, idempotent: true }));
  const first = await producer.transaction();
  await first.send({ topic, messages: [{ value: "aborted" }] });
  await first.abort();
  const second = await producer.transaction();
  await second.send({ topic, messages: [{ value: "committed" }] });
  await second.sendOffsets({ consumerGroupId: topic, topics: [{ topic, partitions: [{ partition: 0, offset: "1" }] }] });
  await second.commit();
  await producer.disconnect();
  await read(topic + "-reader", 1);
}

({ produce, consume, transact })[verb]();
