import org.apache.kafka.common.errors.RefreshRetriableException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.protocol.Errors;

/** Prints each error of Kafka's protocol, and what Java's client makes of its class. */
public class ListErrors {
  public static void main(String[] args) {
    for (Errors error : Errors.values()) {
      Exception thrown = error.exception();
      if (thrown == null) continue;
      String reaction = thrown instanceof RefreshRetriableException ? "refresh" : thrown instanceof RetriableException ? "retry" : "fatal";
      System.out.println("error " + error.name() + " " + error.code() + " " + reaction);
    }
  }
}
