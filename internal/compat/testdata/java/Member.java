import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.CloseOptions.GroupMembershipOperation;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** A consumer on a thread of its own. It always polls, but takes records only while it has credit. */
final class Member implements ConsumerRebalanceListener {
    final Set<TopicPartition> held = ConcurrentHashMap.newKeySet();
    final AtomicInteger credit = new AtomicInteger();

    private final Consumer<String, String> consumer;
    private final Map<TopicPartition, Member> owners;
    private final Thread thread;
    private volatile GroupMembershipOperation ending;

    /** All members of a group share owners. */
    Member(Consumer<String, String> consumer, String topic, Map<TopicPartition, Member> owners, IntConsumer onRecord) {
        this.consumer = consumer;
        this.owners = owners;
        thread = new Thread(() -> run(topic, onRecord));
    }

    void start() {
        thread.start();
    }

    void stop(GroupMembershipOperation how) throws InterruptedException {
        ending = how;
        thread.join();
    }

    private void run(String topic, IntConsumer onRecord) {
        consumer.subscribe(Set.of(topic), this);
        while (ending == null) {
            if (credit.get() > 0) {
                consumer.resume(consumer.assignment());
            } else {
                consumer.pause(consumer.assignment());
            }
            for (ConsumerRecord<String, String> record : consumer.poll(Clients.POLL)) {
                onRecord.accept(Integer.parseInt(record.value()));
                credit.decrementAndGet();
            }
        }
        onPartitionsRevoked(Set.copyOf(held));
        consumer.close(CloseOptions.groupMembershipOperation(ending));
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        consumer.pause(partitions);
        for (TopicPartition partition : partitions) {
            Clients.check(owners.putIfAbsent(partition, this) == null, partition + " has two owners");
        }
        held.addAll(partitions);
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        held.removeAll(partitions);
        partitions.forEach(partition -> owners.remove(partition, this));
    }
}
