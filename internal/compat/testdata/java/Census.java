import java.util.BitSet;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** BROKER TOPIC: prints the ranges of numbered records that each isolation level sees. */
public final class Census {
    private Census() {}

    public static void main(String[] args) {
        for (String isolation : List.of("read_committed", "read_uncommitted")) {
            BitSet seen = read(args[0], args[1], isolation);
            StringBuilder line = new StringBuilder(isolation);
            for (int from = seen.nextSetBit(0); from >= 0; from = seen.nextSetBit(seen.nextClearBit(from))) {
                line.append(' ').append(from).append('-').append(seen.nextClearBit(from) - 1);
            }
            System.out.println(line);
        }
    }

    private static BitSet read(String broker, String topic, String isolation) {
        // Small fetches begin inside transactions.
        Map<String, Object> settings = Map.of("isolation.level", isolation, "max.partition.fetch.bytes", 20_000, "fetch.max.wait.ms", 100);
        try (Consumer<String, String> consumer = Clients.consumer(broker, settings)) {
            consumer.assign(Clients.partitions(consumer, topic));
            Map<TopicPartition, Long> ends = consumer.endOffsets(consumer.assignment());
            BitSet seen = new BitSet();
            while (ends.keySet().stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (ConsumerRecord<String, String> record : consumer.poll(Clients.POLL)) {
                    int n = Integer.parseInt(record.value());
                    Clients.check(!seen.get(n), "read record " + n + " twice");
                    seen.set(n);
                }
            }
            return seen;
        }
    }
}
