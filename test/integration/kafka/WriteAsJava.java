import java.util.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.StringSerializer;

/** Fills the topics PREFIX.{none,gzip,snappy,lz4,zstd,keys} with Java's own producer. Arguments: BOOTSTRAP PREFIX. */
public class WriteAsJava {
  public static void main(String[] args) {
    for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
      String topic = args[1] + "." + codec;
      // A producer sends only when it is closed, so each writes one batch.
      try (var producer = producer(args[0], codec)) {
        producer.send(new ProducerRecord<String, String>(topic, 0, 1L, null, null));
      }
      try (var producer = producer(args[0], codec)) {
        for (int n = 0; n < (codec.equals("lz4") ? 140_000 : 20_000); n++) {
          var record = new ProducerRecord<>(topic, 0, 1_700_000_000_000L - n, "k" + n, "value " + n);
          if (n % 1000 == 0) record.headers().add("b", null).add("a", new byte[] {1}).add("b", new byte[0]);
          producer.send(record);
        }
      }
    }
    try (var producer = producer(args[0], "none")) {
      for (int n = 0; n < 200; n++) producer.send(new ProducerRecord<>(args[1] + ".keys", "\u00e9".repeat(n % 5) + n, ""));
    }
  }

  static Producer<String, String> producer(String bootstrap, String codec) {
    Map<String, Object> config = Map.of(
        "bootstrap.servers", bootstrap, "compression.type", codec, "batch.size", 32 << 20, "max.request.size", 64 << 20,
        "buffer.memory", 256 << 20, "linger.ms", 200_000, "delivery.timeout.ms", 300_000);
    return new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
  }
}
