import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.producer.ProducerRecord;

/** BROKER FROM TO PARTITIONS: copies the numbered records of a topic exactly once, and fails once on the way. */
public final class FlinkCopy {
    private static final AtomicBoolean FAILED = new AtomicBoolean();

    private FlinkCopy() {}

    /** Fails in the middle of a transaction that follows a checkpoint. */
    private static final class Stumble implements MapFunction<String, String>, CheckpointListener {
        private static final long serialVersionUID = 1;
        private int sinceCheckpoint = -1;

        @Override
        public String map(String value) throws InterruptedException {
            if (!FAILED.get()) {
                Thread.sleep(5);
                if (sinceCheckpoint >= 0 && ++sinceCheckpoint > 50 && !FAILED.getAndSet(true)) {
                    throw new IllegalStateException("failing on purpose");
                }
            }
            return value;
        }

        @Override
        public void notifyCheckpointComplete(long id) {
            sinceCheckpoint = Math.max(sinceCheckpoint, 0);
        }
    }

    public static void main(String[] args) throws Exception {
        String to = args[2];
        int partitions = Integer.parseInt(args[3]);
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(2, Configuration.fromMap(Map.of(
                "execution.checkpointing.interval", "500 ms", "rest.bind-address", "127.0.0.1",
                "jobmanager.bind-host", "127.0.0.1", "taskmanager.bind-host", "127.0.0.1",
                "restart-strategy.type", "fixed-delay", "restart-strategy.fixed-delay.attempts", "1")));
        KafkaSource<String> source = KafkaSource.<String>builder()
                .setBootstrapServers(args[0])
                .setTopics(args[1])
                .setGroupId(to)
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setBounded(OffsetsInitializer.latest())
                .setValueOnlyDeserializer(new SimpleStringSchema())
                .build();
        KafkaSink<String> sink = KafkaSink.<String>builder()
                .setBootstrapServers(args[0])
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(to)
                // Flink's default is above what a broker allows by default.
                .setProperty("transaction.timeout.ms", "600000")
                .setRecordSerializer((value, context, time) ->
                        new ProducerRecord<>(to, Integer.parseInt(value) % partitions, null, value.getBytes(StandardCharsets.UTF_8)))
                .build();
        env.fromSource(source, WatermarkStrategy.noWatermarks(), "replay").map(new Stumble()).sinkTo(sink);
        env.execute();
        System.out.println(FAILED.get() ? "recovered" : "never failed");
    }
}
