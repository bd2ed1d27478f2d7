import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TransactionState;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;

/**
 * BROKER TOPIC: leaves records 0 to 999 in an open transaction, writes 1000 to 1999 without one,
 * and reads those once the broker has timed the transaction out. TOPIC has one partition.
 */
public final class Abandon {
    private Abandon() {}

    public static void main(String[] args) throws Exception {
        String broker = args[0];
        String topic = args[1];
        TopicPartition partition = new TopicPartition(topic, 0);
        try (Producer<String, String> idler = Clients.producer(broker, Map.of("transactional.id", topic, "transaction.timeout.ms", 8000));
                Producer<String, String> plain = Clients.producer(broker, Map.of());
                Consumer<String, String> reader = Clients.consumer(broker, Map.of("isolation.level", "read_committed"));
                Admin admin = Admin.create(Map.of("bootstrap.servers", broker))) {
            reader.assign(List.of(partition));
            idler.initTransactions();
            idler.beginTransaction();
            Clients.send(idler, topic, 0, 1000);
            Clients.send(plain, topic, 1000, 2000);

            for (int next = 1000; next < 2000; ) {
                for (ConsumerRecord<String, String> record : reader.poll(Clients.POLL)) {
                    Clients.check(Integer.parseInt(record.value()) == next++, "read the record at offset " + record.offset());
                }
                long uploaded = admin.listOffsets(Map.of(partition, OffsetSpec.latestTiered())).partitionResult(partition).get().offset();
                // Asked last: if it is open now, it was open during the two calls above.
                if (admin.describeTransactions(List.of(topic)).description(topic).get().state() == TransactionState.ONGOING) {
                    Clients.check(next == 1000, "read past an open transaction");
                    Clients.check(uploaded < 0, "an open transaction was uploaded");
                }
            }

            try {
                idler.commitTransaction();
            } catch (KafkaException refused) {
                return;
            }
            throw new AssertionError("committed a transaction that had timed out");
        }
    }
}
