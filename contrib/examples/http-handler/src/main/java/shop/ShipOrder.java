package shop;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.sql.SQLException;
import java.util.concurrent.Executors;
import org.apache.ibatis.datasource.pooled.PooledDataSource;
import org.apache.ibatis.exceptions.PersistenceException;
import org.apache.ibatis.mapping.Environment;
import org.apache.ibatis.session.Configuration;
import org.apache.ibatis.session.SqlSession;
import org.apache.ibatis.session.SqlSessionFactory;
import org.apache.ibatis.session.SqlSessionFactoryBuilder;
import org.apache.ibatis.transaction.jdbc.JdbcTransactionFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.node.ObjectNode;

/** Ships one parcel for each job, however often the job is posted. */
public record ShipOrder(SqlSessionFactory sessions) {
    static final ObjectMapper JSON = new ObjectMapper();

    ObjectNode shipOnce(String key, String order) {
        // A session that closes without a commit rolls back, which frees the key.
        try (SqlSession session = sessions.openSession()) {
            ShipmentMapper shipments = session.getMapper(ShipmentMapper.class);
            String result = shipments.beginJob(key);
            if (result == null) {
                Long parcel = shipments.ship(order);
                if (parcel == null) {
                    return result("BPMN_ERROR").put("errorCode", "NO_SUCH_ORDER");
                }
                shipments.markCompleted(order);
                result = result("COMPLETED").putPOJO("variables", new Shipped(parcel)).toString();
                shipments.finishJob(key, result);
            }
            session.commit();
            return (ObjectNode) JSON.readTree(result);
        }
    }

    record Shipped(long parcel) {}

    static ObjectNode result(String status) {
        return JSON.createObjectNode().put("status", status);
    }

    void answer(HttpExchange exchange) throws IOException {
        JsonNode job = JSON.readTree(exchange.getRequestBody());
        ObjectNode result;
        int status = 200;
        try {
            result = shipOnce(
                job.path("idempotencyKey").asString(), job.at("/variables/orderId").asString());
        } catch (PersistenceException error) {
            result = result("FAILED").put("failureMessage", error.getMessage());
            // 503 makes Lockstep wait and spend no retry. These are the states of a lost server.
            if (error.getCause() instanceof SQLException cause
                && String.valueOf(cause.getSQLState()).matches("(08|57P).*")) {
                status = 503;
            }
        }
        // The id is not stored: with idempotency_key, several jobs share one result.
        byte[] body = JSON.writeValueAsBytes(result.set("taskId", job.get("taskId")));
        exchange.getResponseHeaders().set("Content-Type", "application/json");
        exchange.sendResponseHeaders(status, body.length);
        try (exchange) {
            exchange.getResponseBody().write(body);
        }
    }

    static void main(String[] args) throws IOException {
        if (args.length != 2) {
            System.err.println("usage: ShipOrder JDBC-URL PORT");
            System.exit(2);
        }
        var database = new PooledDataSource("org.postgresql.Driver", args[0], null);
        var configuration =
            new Configuration(new Environment("shop", new JdbcTransactionFactory(), database));
        configuration.addMapper(ShipmentMapper.class);
        var handler = new ShipOrder(new SqlSessionFactoryBuilder().build(configuration));

        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[1]));
        HttpServer server = HttpServer.create(address, 0);
        server.createContext("/ship", handler::answer);
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
    }
}
