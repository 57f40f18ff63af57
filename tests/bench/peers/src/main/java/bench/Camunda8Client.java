package bench;

import io.camunda.client.CamundaClient;
import io.camunda.client.CamundaClientBuilder;
import io.camunda.client.api.worker.JobHandler;
import io.camunda.client.api.worker.JobWorker;
import java.net.URI;
import java.time.Duration;

/**
 * The official Camunda 8 client over REST. It is scaled by threads, one for each "client", and
 * none of them waits for the engine to answer a completion.
 */
final class Camunda8Client implements AutoCloseable {
    private static final int HTTP_CONNECTIONS = 128;
    private static final int MAX_ACTIVE_JOBS = 1024;

    private final CamundaClient client;
    private final JobWorker worker;

    Camunda8Client(Shift shift, Handler handler) {
        JobHandler onJob = (service, job) -> {
            String orderId = (String) job.getVariable(Handler.ORDER_VARIABLE);
            service.newCompleteCommand(job)
                    .variables(handler.handle(Long.toString(job.getKey()), orderId))
                    .send()
                    .exceptionally(Camunda8Client::report);
        };
        client = builder(shift).build();
        worker = client.newWorker()
                .jobType(Handler.JOB_TYPE)
                .handler(onJob)
                .fetchVariables(Handler.ORDER_VARIABLE)
                .open();
    }

    private static CamundaClientBuilder builder(Shift shift) {
        CamundaClientBuilder builder = CamundaClient.newClientBuilder()
                .applyEnvironmentVariableOverrides(false)
                .restAddress(URI.create(shift.engineUrl()))
                .preferRestOverGrpc(true);
        if (shift.keepsDefaults()) {
            return builder;
        }
        return builder.numJobWorkerExecutionThreads(shift.clients())
                .maxHttpConnections(HTTP_CONNECTIONS)
                .defaultJobWorkerMaxJobsActive(
                        Math.min(shift.clients() * shift.batch(), MAX_ACTIVE_JOBS))
                .defaultJobPollInterval(Duration.ofMillis(1))
                .defaultRequestTimeout(shift.poll());
    }

    private static <T> T report(Throwable error) {
        error.printStackTrace();
        return null;
    }

    @Override
    public void close() {
        worker.close();
        client.close();
    }
}
