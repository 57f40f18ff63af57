package bench;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Map;
import java.util.OptionalInt;
import javax.sql.DataSource;

/**
 * Does a job's work once, however often it is delivered. The dedupe row is written last and read
 * only after an error, which is the cheapest order that keeps that guarantee.
 */
abstract class Handler {
    static final String JOB_TYPE = "touch-order";
    static final String ORDER_VARIABLE = "orderId";

    private final DataSource pool;

    Handler(DataSource pool) {
        this.pool = pool;
    }

    /** Commits the work with its dedupe row, or rolls both back. Returns the order's version. */
    abstract int commit(Connection connection, String jobId, String orderId) throws SQLException;

    /** Returns the variables to complete the job with. */
    final Map<String, Object> handle(String jobId, String orderId) {
        try (Connection connection = pool.getConnection()) {
            return Map.of("orderVersion", commitOrReplay(connection, jobId, orderId));
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }

    private int commitOrReplay(Connection connection, String jobId, String orderId)
            throws SQLException {
        try {
            return commit(connection, jobId, orderId);
        } catch (SQLException error) {
            String stored =
                    "select (outcome -> 'orderVersion')::int from bench.peer_jobs where job_id = ?";
            return execute(connection, stored, jobId).orElseThrow(() -> error);
        }
    }

    /** Runs one statement and returns its first value, if it has any. */
    static OptionalInt execute(Connection connection, String sql, String... arguments)
            throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < arguments.length; i++) {
                statement.setString(i + 1, arguments[i]);
            }
            if (!statement.execute()) {
                return OptionalInt.empty();
            }
            try (ResultSet rows = statement.getResultSet()) {
                return rows.next() ? OptionalInt.of(rows.getInt(1)) : OptionalInt.empty();
            }
        }
    }
}
