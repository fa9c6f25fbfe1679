import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/** HBase's own client, for tests and the benchmark. It reads a command a line, and answers each with a line. */
public class JavaClient {
  private static final byte[] FAMILY = Bytes.toBytes("topic");

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(); Admin admin = connection.getAdmin()) {
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = input.readLine()) != null; ) {
        try {
          System.out.println("ok " + run(connection, admin, line.split(" ")));
        } catch (Exception error) {
          System.out.println("failed " + error.toString().replace('\n', ' '));
        }
      }
    }
  }

  private static Object run(Connection connection, Admin admin, String[] words) throws Exception {
    if (words[0].equals("servers")) {
      return admin.getRegionServers().stream().map(server -> "" + server.getAddress()).collect(Collectors.joining(" "));
    }
    TableName table = TableName.valueOf(words[1]);
    switch (words[0]) {
      case "create" -> admin.createTable(
          TableDescriptorBuilder.newBuilder(table)
              .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(FAMILY)
                  .setMaxVersions(Integer.MAX_VALUE).setMinVersions(1).build())
              .build(),
          Bytes.toByteArrays(java.util.Arrays.copyOfRange(words, 2, words.length)));
      case "drop" -> {
        admin.disableTable(table);
        admin.deleteTable(table);
      }
      case "move" -> moveEveryRegion(connection, admin, table);
      case "split" -> admin.split(table, Bytes.toBytes(words[2]));
      case "put" -> put(connection, table, words[2], Integer.parseInt(words[3]), Integer.parseInt(words[4]),
          Integer.parseInt(words[5]));
      case "count" -> {
        return count(connection, table);
      }
      case "counter" -> {
        return counter(connection, table, words[2], words[3]);
      }
      default -> throw new IllegalArgumentException("Unknown command " + words[0]);
    }
    return "";
  }

  private static void moveEveryRegion(Connection connection, Admin admin, TableName table) throws Exception {
    for (HRegionLocation location : connection.getRegionLocator(table).getAllRegionLocations()) {
      ServerName other = admin.getRegionServers().stream()
          .filter(server -> !server.equals(location.getServerName())).findFirst().orElseThrow();
      admin.move(location.getRegion().getEncodedNameAsBytes(), other);
    }
  }

  /** Row n is its digits backwards, so that rows spread over the regions. */
  private static void put(Connection connection, TableName name, String qualifier, int rows, int size, int perList)
      throws Exception {
    byte[] column = Bytes.toBytes(qualifier), value = Bytes.toBytes("x".repeat(size));
    try (Table table = connection.getTable(name)) {
      List<Put> puts = new ArrayList<>();
      for (int row = 0; row < rows; row++) {
        byte[] key = Bytes.toBytes(new StringBuilder().append(row).reverse().toString());
        puts.add(new Put(key).addColumn(FAMILY, column, System.currentTimeMillis(), value));
        if (puts.size() < perList && row < rows - 1) continue;
        table.put(puts);
        puts.clear();
      }
    }
  }

  private static long counter(Connection connection, TableName name, String row, String qualifier) throws Exception {
    try (Table table = connection.getTable(name)) {
      byte[] value = table.get(new Get(Bytes.toBytes(row)).addColumn(FAMILY, Bytes.toBytes(qualifier))).value();
      return value == null ? 0 : Bytes.toLong(value);
    }
  }

  /** The number of versions, and the bytes of their values. */
  private static String count(Connection connection, TableName name) throws Exception {
    // Its cache can send the Java client round in circles after a region moves there and back, and then splits.
    connection.clearRegionLocationCache();
    long versions = 0, bytes = 0;
    try (Table table = connection.getTable(name); ResultScanner rows = table.getScanner(new Scan().readAllVersions())) {
      for (Result row : rows) {
        versions += row.size();
        for (var cell : row.rawCells()) bytes += cell.getValueLength();
      }
    }
    return versions + " " + bytes;
  }
}
