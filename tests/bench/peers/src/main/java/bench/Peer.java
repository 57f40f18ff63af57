package bench;

import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/**
 * Runs one shift after another in the same JVM, so that it is warmed only once. A line on standard
 * input starts a shift and the next one stops it; each is acknowledged on standard output.
 */
public final class Peer {
    private Peer() {}

    public static void main(String[] arguments) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = commands.readLine(); line != null; line = commands.readLine()) {
            Shift shift = Shift.parse(line);
            try (HikariDataSource pool = openPool(shift);
                    AutoCloseable clients = openClients(shift, handler(shift, pool))) {
                System.out.println("started");
                commands.readLine();
            }
            System.out.println("stopped");
        }
    }

    private static HikariDataSource openPool(Shift shift) {
        var pool = new HikariDataSource();
        pool.setJdbcUrl(shift.jdbcUrl());
        pool.setMaximumPoolSize(shift.pool());
        return pool;
    }

    private static AutoCloseable openClients(Shift shift, Handler handler) {
        return switch (shift.dialect()) {
            case "camunda7" -> new Camunda7Clients(shift, handler);
            case "camunda8" -> new Camunda8Client(shift, handler);
            default -> throw new IllegalArgumentException("unknown dialect " + shift.dialect());
        };
    }

    private static Handler handler(Shift shift, HikariDataSource pool) {
        return switch (shift.form()) {
            case "jdbc" -> new JdbcHandler(pool);
            case "call" -> new OneCallHandler(pool);
            default -> throw new IllegalArgumentException("unknown form " + shift.form());
        };
    }
}
