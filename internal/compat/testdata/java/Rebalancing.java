import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.consumer.CloseOptions.GroupMembershipOperation;
import org.apache.kafka.common.TopicPartition;

/**
 * BROKER TOPIC COUNT GROUP PROTOCOL ASSIGNOR: reads the numbered records of six partitions in an
 * auto-committing group whose members come and go. Members read only between rebalances, and then
 * automatic commits promise that each record is read once.
 */
public final class Rebalancing {
    private static final int PARTITIONS = 6;
    private static final int TURN = 200;

    private final String broker;
    private final String topic;
    private final Map<String, Object> settings = new HashMap<>();
    private final List<Member> members = new ArrayList<>();
    private final Map<TopicPartition, Member> owners = new ConcurrentHashMap<>();
    private final Set<Integer> seen = ConcurrentHashMap.newKeySet();

    private Rebalancing(String broker, String topic, String group, String protocol, String assignor) {
        this.broker = broker;
        this.topic = topic;
        settings.putAll(Map.of("group.id", group, "group.protocol", protocol, "enable.auto.commit", true,
                "max.poll.records", 50, "fetch.max.wait.ms", 100));
        if (protocol.equals("classic")) {
            settings.putAll(Map.of("partition.assignment.strategy", assignor, "session.timeout.ms", 6000, "heartbeat.interval.ms", 200));
        } else {
            settings.put("group.remote.assignor", assignor);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Rebalancing group = new Rebalancing(args[0], args[1], args[3], args[4], args[5]);
        group.join();
        group.join();
        group.join();
        group.dropOldest(GroupMembershipOperation.LEAVE_GROUP);
        // This one goes silent, and keeps its partitions until its session ends.
        group.dropOldest(GroupMembershipOperation.REMAIN_IN_GROUP);
        group.join();
        group.finish(Integer.parseInt(args[2]));
    }

    private void join() throws InterruptedException {
        Member member = new Member(Clients.consumer(broker, settings), topic, owners,
                n -> Clients.check(seen.add(n), "read record " + n + " twice"));
        members.add(member);
        member.start();
        takeTurns();
    }

    private void dropOldest(GroupMembershipOperation how) throws InterruptedException {
        members.remove(0).stop(how);
        takeTurns();
    }

    /** Waits for equal shares, and lets each member read a little of its own. */
    private void takeTurns() throws InterruptedException {
        await(() -> members.stream().allMatch(m -> m.held.size() == PARTITIONS / members.size()));
        members.forEach(m -> m.credit.set(TURN));
        await(() -> members.stream().allMatch(m -> m.credit.get() <= 0));
    }

    private void finish(int count) throws InterruptedException {
        members.forEach(m -> m.credit.set(count));
        await(() -> seen.size() == count);
        for (Member member : members) {
            member.stop(GroupMembershipOperation.LEAVE_GROUP);
        }
    }

    private static void await(BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) {
            Thread.sleep(10);
        }
    }
}
