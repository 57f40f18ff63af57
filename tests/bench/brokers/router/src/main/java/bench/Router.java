package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.connect.source.SourceRecord;

/** Routes an outbox to Kafka, from a line "HOST PORT DATABASE USER BROKERS TOPIC" to the next. */
public final class Router {
    public static void main(String[] arguments) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = commands.readLine()) != null; ) {
            String[] shift = line.split(" ");
            try (var producer = producer(shift[4]);
                    var engine = DebeziumEngine.create(Connect.class)
                            .using(settings(shift))
                            .notifying((events, committer) -> relay(producer, events, committer))
                            .build()) {
                new Thread(engine).start();
                System.out.println("started");
                commands.readLine();
            }
            System.out.println("stopped");
        }
    }

    private static KafkaProducer<String, String> producer(String brokers) {
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", brokers, "acks", "all", "linger.ms", 5, "batch.size", 262144);
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    private static Properties settings(String[] shift) {
        var settings = new Properties();
        settings.put("name", shift[5]);
        settings.put("topic.prefix", shift[5]);
        settings.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
        settings.put("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
        settings.put("database.hostname", shift[0]);
        settings.put("database.port", shift[1]);
        settings.put("database.dbname", shift[2]);
        settings.put("database.user", shift[3]);
        settings.put("plugin.name", "pgoutput");
        settings.put("snapshot.mode", "no_data");
        settings.put("table.include.list", "public.outbox");
        settings.put("extended.headers.enabled", "false");
        settings.put("max.batch.size", "8192");
        settings.put("max.queue.size", "32768");
        settings.put("poll.interval.ms", "10");
        settings.put("transforms", "outbox");
        settings.put("transforms.outbox.type", "io.debezium.transforms.outbox.EventRouter");
        settings.put("transforms.outbox.route.topic.replacement", shift[5]);
        settings.put("transforms.outbox.table.fields.additional.placement", "type:header");
        return settings;
    }

    /** A batch counts as done once Kafka has acknowledged all of it. */
    private static void relay(
            KafkaProducer<String, String> producer,
            List<ChangeEvent<SourceRecord, SourceRecord>> events,
            DebeziumEngine.RecordCommitter<ChangeEvent<SourceRecord, SourceRecord>> committer)
            throws InterruptedException {
        List<Future<?>> acknowledgements = new ArrayList<>();
        for (var event : events) {
            SourceRecord routed = event.value();
            var record = new ProducerRecord<>(
                    routed.topic(), (String) routed.key(), (String) routed.value());
            for (var header : routed.headers()) {
                record.headers().add(header.key(), header.value().toString().getBytes(UTF_8));
            }
            acknowledgements.add(producer.send(record));
        }
        producer.flush();
        try {
            for (var acknowledgement : acknowledgements) {
                acknowledgement.get();
            }
        } catch (ExecutionException failure) {
            throw new IllegalStateException(failure);
        }
        for (var event : events) {
            committer.markProcessed(event);
        }
        committer.markBatchFinished();
    }
}
