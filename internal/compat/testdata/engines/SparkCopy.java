import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;

/** BROKER FROM TO CHECKPOINT_DIR: copies what is in a topic now, in several micro-batches, from where the checkpoint says. */
public final class SparkCopy {
    private SparkCopy() {}

    public static void main(String[] args) throws Exception {
        SparkSession spark = SparkSession.builder()
                .master("local[2]")
                .config("spark.ui.enabled", false)
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.driver.bindAddress", "127.0.0.1")
                .getOrCreate();
        spark.sparkContext().setLogLevel("WARN");
        spark.readStream().format("kafka")
                .option("kafka.bootstrap.servers", args[0])
                .option("subscribe", args[1])
                .option("startingOffsets", "earliest")
                .option("maxOffsetsPerTrigger", 3000)
                .load()
                .select("value", "partition")
                .writeStream().format("kafka")
                .option("kafka.bootstrap.servers", args[0])
                .option("topic", args[2])
                .option("checkpointLocation", args[3])
                .trigger(Trigger.AvailableNow())
                .start()
                .awaitTermination();
        spark.stop();
    }
}
