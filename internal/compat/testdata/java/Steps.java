import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.tools.AclCommand;
import org.apache.kafka.tools.ConfigCommand;

/**
 * Runs many clients and tools for the price of one JVM. Each line of input is a step, with tabs
 * between its words, and what a step prints ends with a NUL. A tool that fails ends the program.
 */
public final class Steps {
    private Steps() {}

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split("\t");
            String[] rest = Arrays.copyOfRange(words, 1, words.length);
            switch (words[0]) {
                case "kafka-acls" -> AclCommand.main(rest);
                case "kafka-configs" -> ConfigCommand.main(rest);
                case "echo" -> System.out.print(echo(rest[0], rest[1], rest[2]));
                default -> throw new IllegalArgumentException(words[0]);
            }
            System.out.print('\0');
            System.out.flush();
        }
    }

    /** Writes a topic's name to it, and returns what a group of that name reads, or the refusal. */
    private static String echo(String broker, String file, String topic) throws IOException, InterruptedException {
        Map<String, Object> settings = new HashMap<>(Utils.propsToStringMap(Utils.loadProps(file)));
        try (Producer<String, String> producer = Clients.producer(broker, settings)) {
            producer.send(new ProducerRecord<>(topic, topic)).get();
        } catch (ExecutionException e) {
            return e.getCause().toString();
        } catch (KafkaException e) {
            return e + " " + e.getCause();
        }
        settings.put("group.id", topic);
        try (Consumer<String, String> consumer = Clients.consumer(broker, settings)) {
            consumer.subscribe(List.of(topic));
            while (true) {
                for (ConsumerRecord<String, String> record : consumer.poll(Clients.POLL)) {
                    consumer.commitSync();
                    return record.value();
                }
            }
        }
    }
}
