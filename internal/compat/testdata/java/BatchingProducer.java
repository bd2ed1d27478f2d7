import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.RecordMetadata;

/** BROKER TOPIC COUNT: fills an empty topic idempotently, and prints how many requests that took. */
public final class BatchingProducer {
    private BatchingProducer() {}

    public static void main(String[] args) throws Exception {
        String topic = args[1];
        Map<String, Object> settings = Map.of("enable.idempotence", true, "linger.ms", 100, "batch.size", 16384);
        try (Producer<String, String> producer = Clients.producer(args[0], settings)) {
            int partitions = producer.partitionsFor(topic).size();
            List<RecordMetadata> written = Clients.send(producer, topic, 0, Integer.parseInt(args[2]));
            for (int n = 0; n < written.size(); n++) {
                // The answer to a retry has to give the offset of the first attempt.
                Clients.check(written.get(n).offset() == n / partitions, "record " + n + " went to " + written.get(n));
            }
            producer.metrics().forEach((name, metric) -> {
                if (name.group().equals("producer-metrics") && name.name().equals("request-total")) {
                    System.out.println(((Number) metric.metricValue()).longValue());
                }
            });
        }
    }
}
