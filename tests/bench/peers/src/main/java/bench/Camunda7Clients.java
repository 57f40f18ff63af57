package bench;

import java.util.ArrayList;
import java.util.List;
import org.camunda.bpm.client.ExternalTaskClient;
import org.camunda.bpm.client.ExternalTaskClientBuilder;
import org.camunda.bpm.client.task.ExternalTaskHandler;

/** The official Camunda 7 client has one thread, so it is scaled by running several. */
final class Camunda7Clients implements AutoCloseable {
    private final List<ExternalTaskClient> clients = new ArrayList<>();

    Camunda7Clients(Shift shift, Handler handler) {
        ExternalTaskHandler onTask = (task, service) -> {
            String orderId = task.getVariable(Handler.ORDER_VARIABLE);
            service.complete(task, handler.handle(task.getId(), orderId));
        };
        for (int i = 0; i < Math.max(shift.clients(), 1); i++) {
            ExternalTaskClient client = builder(shift).build();
            client.subscribe(Handler.JOB_TYPE)
                    .variables(Handler.ORDER_VARIABLE)
                    .handler(onTask)
                    .open();
            client.start();
            clients.add(client);
        }
    }

    private static ExternalTaskClientBuilder builder(Shift shift) {
        ExternalTaskClientBuilder builder =
                ExternalTaskClient.create().baseUrl(shift.engineUrl()).disableAutoFetching();
        if (shift.keepsDefaults()) {
            return builder;
        }
        return builder.maxTasks(shift.batch())
                .asyncResponseTimeout(shift.poll().toMillis())
                .usePriority(false)
                .disableBackoffStrategy();
    }

    /** Each stop waits for that client's open poll, so they wait side by side. */
    @Override
    public void close() throws InterruptedException {
        List<Thread> stops = clients.stream().map(client -> new Thread(client::stop)).toList();
        stops.forEach(Thread::start);
        for (Thread stop : stops) {
            stop.join();
        }
    }
}
