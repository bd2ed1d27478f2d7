import java.io.IOException;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Named;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * BROKER FROM TO STATE_DIR: a Streams application that counts numbered records by their last two digits,
 * exactly once, and writes each new count as "digits:count". It prints how many records it restores for each
 * partition of its store, and stops when standard input ends.
 */
public final class WordCount implements StateRestoreListener {
    private WordCount() {}

    public static void main(String[] args) throws IOException {
        StreamsBuilder builder = new StreamsBuilder();
        builder.<String, String>stream(args[1])
                .groupBy((key, value) -> value.substring(value.length() - 2))
                .count(Named.as("counting"), Materialized.as("counts"))
                .toStream()
                .mapValues((digits, count) -> digits + ":" + count)
                .to(args[2]);
        Properties settings = new Properties();
        settings.putAll(Map.of(
                "bootstrap.servers", args[0], "application.id", "wordcount", "state.dir", args[3],
                "processing.guarantee", "exactly_once_v2", "statestore.cache.max.bytes", 0,
                "default.key.serde", Serdes.StringSerde.class, "default.value.serde", Serdes.StringSerde.class,
                // The next instance takes this one's place without waiting for its session to end.
                "group.instance.id", "only"));
        try (KafkaStreams streams = new KafkaStreams(builder.build(), settings)) {
            streams.setGlobalStateRestoreListener(new WordCount());
            streams.start();
            System.in.readAllBytes();
            Clients.check(streams.state().isRunningOrRebalancing(), "the application is " + streams.state());
        }
    }

    @Override
    public void onRestoreStart(TopicPartition partition, String store, long from, long to) {}

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long end, long count) {}

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long count) {
        System.out.println(count);
    }
}
