package shop;

import java.sql.SQLException;
import org.apache.ibatis.datasource.unpooled.UnpooledDataSource;
import org.apache.ibatis.exceptions.PersistenceException;
import org.apache.ibatis.mapping.Environment;
import org.apache.ibatis.session.Configuration;
import org.apache.ibatis.session.SqlSession;
import org.apache.ibatis.session.SqlSessionFactory;
import org.apache.ibatis.session.SqlSessionFactoryBuilder;
import org.apache.ibatis.transaction.jdbc.JdbcTransactionFactory;

/** Submits a draft order: its command, its new status and its process commit together. */
public final class SubmitOrder {
    static String submit(OrderMapper orders, String order, long version, String key) {
        String earlierResponse = orders.beginCommand(key, order, version);
        if (earlierResponse != null) {
            return earlierResponse;
        }
        String result = orders.markSubmitted(order, version);
        // Otherwise it is already_applied: another command submitted the order and started it.
        String event = result.equals("applied") ? orders.startFulfillment(order) : null;
        return orders.finishCommand(key, result, event);
    }

    static SqlSessionFactory sessions(String url) {
        var database = new UnpooledDataSource("org.postgresql.Driver", url, null);
        var configuration =
            new Configuration(new Environment("shop", new JdbcTransactionFactory(), database));
        configuration.addMapper(OrderMapper.class);
        return new SqlSessionFactoryBuilder().build(configuration);
    }

    static void main(String[] args) {
        if (args.length != 4) {
            System.err.println("usage: SubmitOrder JDBC-URL ORDER VERSION KEY");
            System.exit(2);
        }
        // A session that closes without a commit rolls back.
        try (SqlSession session = sessions(args[0]).openSession()) {
            OrderMapper orders = session.getMapper(OrderMapper.class);
            String response = submit(orders, args[1], Long.parseLong(args[2]), args[3]);
            session.commit();
            IO.println(response);
        } catch (PersistenceException error) {
            if (!(error.getCause() instanceof SQLException refusal)) {
                throw error;
            }
            System.err.println(refusal.getSQLState() + ": " + refusal.getMessage());
            System.exit(1);
        }
    }
}
