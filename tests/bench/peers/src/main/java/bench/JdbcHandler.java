package bench;

import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;

/** The usual form of a Java worker: its statements in a JDBC transaction. */
final class JdbcHandler extends Handler {
    private static final String UPDATE_ORDER =
            "update bench.orders set status = 'TOUCHED', version = version + 1, updated_at = now()"
                    + " where id = ? returning version";
    private static final String INSERT_AUDIT =
            "insert into bench.audit (order_id, action) values (?, 'touched')";
    private static final String INSERT_OUTCOME =
            "insert into bench.peer_jobs (job_id, outcome) values (?, ?::jsonb)";

    JdbcHandler(DataSource pool) {
        super(pool);
    }

    @Override
    int commit(Connection connection, String jobId, String orderId) throws SQLException {
        connection.setAutoCommit(false);
        try {
            int version = execute(connection, UPDATE_ORDER, orderId).orElseThrow();
            execute(connection, INSERT_AUDIT, orderId);
            execute(connection, INSERT_OUTCOME, jobId, "{\"orderVersion\":" + version + "}");
            connection.commit();
            return version;
        } catch (SQLException error) {
            connection.rollback();
            throw error;
        }
    }
}
