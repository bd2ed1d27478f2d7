import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives any release of the Java client from 2.5 on. clients_test.go says what each verb does. */
public final class UseJava {
    private static final int PER_CODEC = 200;

    private final String broker;
    private final String topic;

    private UseJava(String broker, String topic) {
        this.broker = broker;
        this.topic = topic;
    }

    public static void main(String[] args) {
        UseJava client = new UseJava(args[1], args[2]);
        switch (args[0]) {
            case "produce" -> client.produce(Long.parseLong(args[3]), List.of(args).subList(4, args.length));
            case "consume" -> client.consume(Integer.parseInt(args[3]), Long.parseLong(args[4]));
            default -> client.transact();
        }
    }

    private Producer<String, String> producer(String key, String value) {
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", broker, "linger.ms", 50, key, value));
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    private Consumer<String, String> member(String group) {
        Map<String, Object> settings = new HashMap<>(Map.of(
                "bootstrap.servers", broker, "group.id", group, "auto.offset.reset", "earliest", "isolation.level", "read_committed"));
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    private void produce(long time, List<String> codecs) {
        int n = 0;
        for (String codec : codecs) {
            try (Producer<String, String> producer = producer("compression.type", codec)) {
                for (int i = 0; i < PER_CODEC; i++, n++) {
                    producer.send(new ProducerRecord<>(topic, 0, time + 10 * n, null, String.format("%0200d", n)));
                }
            }
        }
    }

    private void read(Consumer<String, String> consumer, int count) {
        consumer.subscribe(List.of(topic));
        for (int left = count; left > 0; ) {
            for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofMillis(50))) {
                System.out.println(record.value());
                left--;
            }
        }
        consumer.commitSync();
    }

    private void consume(int count, long time) {
        TopicPartition partition = new TopicPartition(topic, 0);
        try (Consumer<String, String> consumer = member(topic)) {
            read(consumer, count);
            System.out.println(consumer.offsetsForTimes(Map.of(partition, time)).get(partition).offset());
        }
    }

    private void transact() {
        try (Producer<String, String> producer = producer("transactional.id", topic);
                Consumer<String, String> member = member(topic);
                Consumer<String, String> reader = member(topic + "-reader")) {
            producer.initTransactions();
            producer.beginTransaction();
            producer.send(new ProducerRecord<>(topic, "aborted"));
            producer.flush();
            producer.abortTransaction();
            producer.beginTransaction();
            producer.send(new ProducerRecord<>(topic, "committed"));
            producer.sendOffsetsToTransaction(Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(1)), member.groupMetadata());
            producer.commitTransaction();
            read(reader, 1);
        }
    }
}
