import java.util.Map;
import java.util.Scanner;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;

/**
 * BROKER FROM TO PROTOCOL: a consume-transform-produce loop in the group named TO. For each number
 * on standard input it goes on until it has copied that many records in all, and it prints the
 * total after each commit. It does not outlive being fenced, as no crash is a reason for that.
 */
public final class Copier {
    /** Aborting on purpose makes each restart depend on the committed offsets. */
    private static final int ABORT_EVERY = 9;

    private final Consumer<String, String> consumer;
    private final Producer<String, String> producer;
    private final String to;
    private int transactions;
    private int copied;

    private Copier(Consumer<String, String> consumer, Producer<String, String> producer, String to) {
        this.consumer = consumer;
        this.producer = producer;
        this.to = to;
    }

    public static void main(String[] args) {
        String to = args[2];
        Map<String, Object> reading = Map.of(
                "group.id", to, "group.protocol", args[3], "enable.auto.commit", false, "isolation.level", "read_committed",
                "max.poll.records", 20, "max.partition.fetch.bytes", 8192, "fetch.max.wait.ms", 50);
        try (Consumer<String, String> consumer = Clients.consumer(args[0], reading);
                Producer<String, String> producer = Clients.producer(args[0], Map.of("transactional.id", to));
                Scanner limits = new Scanner(System.in)) {
            producer.initTransactions();
            consumer.subscribe(Set.of(args[1]));
            Copier copier = new Copier(consumer, producer, to);
            while (limits.hasNextInt()) {
                copier.copyUntil(limits.nextInt());
            }
        }
    }

    private void copyUntil(int limit) {
        while (copied < limit) {
            ConsumerRecords<String, String> records = consumer.poll(Clients.POLL);
            if (records.isEmpty()) {
                continue;
            }
            if (commit(records)) {
                copied += records.count();
                System.out.println(copied);
            } else {
                producer.abortTransaction();
                rewind();
            }
        }
    }

    private boolean commit(ConsumerRecords<String, String> records) {
        producer.beginTransaction();
        try {
            for (ConsumerRecord<String, String> record : records) {
                producer.send(new ProducerRecord<>(to, record.partition(), record.key(), record.value()));
            }
            producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
            if (++transactions % ABORT_EVERY == 0) {
                producer.flush();
                return false;
            }
            producer.commitTransaction();
            return true;
        } catch (KafkaException failure) {
            System.err.println("aborting after " + failure);
            return false;
        }
    }

    private void rewind() {
        Map<TopicPartition, OffsetAndMetadata> committed = consumer.committed(consumer.assignment());
        for (TopicPartition partition : consumer.assignment()) {
            OffsetAndMetadata offset = committed.get(partition);
            consumer.seek(partition, offset == null ? 0 : offset.offset());
        }
    }
}
