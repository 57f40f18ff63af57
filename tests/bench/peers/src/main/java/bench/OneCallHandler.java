package bench;

import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;

/** The fastest form of a Java worker: one function call, so one round trip. */
final class OneCallHandler extends Handler {
    OneCallHandler(DataSource pool) {
        super(pool);
    }

    @Override
    int commit(Connection connection, String jobId, String orderId) throws SQLException {
        return execute(connection, "select bench.touch_order_once(?, ?)", jobId, orderId)
                .orElseThrow();
    }
}
