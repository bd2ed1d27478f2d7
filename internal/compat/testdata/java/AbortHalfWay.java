import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.TopicPartition;

/**
 * BROKER TOPIC: commits records 0 to 999, aborts the next thousand half way, and commits 2000 to
 * 2999. The first two transactions also send the offsets 1 and 2 for the group named TOPIC.
 */
public final class AbortHalfWay {
    private AbortHalfWay() {}

    public static void main(String[] args) throws Exception {
        String topic = args[1];
        TopicPartition first = new TopicPartition(topic, 0);
        try (Producer<String, String> producer = Clients.producer(args[0], Map.of("transactional.id", topic));
                Consumer<String, String> consumer = Clients.consumer(args[0], Map.of("group.id", topic, "enable.auto.commit", false))) {
            consumer.assign(List.of(first));
            producer.initTransactions();

            producer.beginTransaction();
            Clients.send(producer, topic, 0, 1000);
            producer.sendOffsetsToTransaction(Map.of(first, new OffsetAndMetadata(1)), consumer.groupMetadata());
            producer.commitTransaction();

            producer.beginTransaction();
            Clients.send(producer, topic, 1000, 1500);
            producer.sendOffsetsToTransaction(Map.of(first, new OffsetAndMetadata(2)), consumer.groupMetadata());
            producer.abortTransaction();

            producer.beginTransaction();
            Clients.send(producer, topic, 2000, 3000);
            producer.commitTransaction();
        }
    }
}
