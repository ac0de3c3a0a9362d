import java.net.URI;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import org.apache.hc.client5.http.async.methods.SimpleHttpResponse;
import org.apache.hc.client5.http.async.methods.SimpleRequestBuilder;
import org.apache.hc.client5.http.impl.async.CloseableHttpAsyncClient;
import org.apache.hc.client5.http.impl.async.HttpAsyncClients;
import org.apache.hc.client5.http.impl.nio.PoolingAsyncClientConnectionManagerBuilder;
import org.apache.hc.core5.concurrent.FutureCallback;

/**
 * Apache HttpAsyncClient 5 in a closed loop. Arguments: URL, requests in flight, seconds, and
 * optionally seconds of warm-up (20). Prints successes, failures and seconds.
 */
public final class HttpClientPeer implements FutureCallback<SimpleHttpResponse> {
    private final CloseableHttpAsyncClient client;
    private final URI url;
    private final LongAdder successes = new LongAdder();
    private final LongAdder failures = new LongAdder();
    private final CountDownLatch stopped;
    private volatile boolean stopping;

    private HttpClientPeer(CloseableHttpAsyncClient client, URI url, int inFlight) {
        this.client = client;
        this.url = url;
        this.stopped = new CountDownLatch(inFlight);
    }

    public static void main(String[] args) throws Exception {
        int inFlight = Integer.parseInt(args[1]);
        var pool = PoolingAsyncClientConnectionManagerBuilder.create()
                .setMaxConnTotal(inFlight)
                .setMaxConnPerRoute(inFlight)
                .build();
        try (CloseableHttpAsyncClient client = HttpAsyncClients.custom().setConnectionManager(pool).build()) {
            client.start();
            HttpClientPeer load = new HttpClientPeer(client, URI.create(args[0]), inFlight);
            for (int i = 0; i < inFlight; i++) {
                load.next();
            }
            TimeUnit.SECONDS.sleep(args.length > 3 ? Long.parseLong(args[3]) : 20);
            load.measure(Long.parseLong(args[2]));
        }
    }

    private void measure(long seconds) throws InterruptedException {
        long start = System.nanoTime();
        long earlierSuccesses = successes.sum();
        long earlierFailures = failures.sum();
        TimeUnit.SECONDS.sleep(seconds);
        String counts = (successes.sum() - earlierSuccesses) + " " + (failures.sum() - earlierFailures);
        System.out.println(counts + " " + (System.nanoTime() - start) / 1e9);
        stopping = true;
        stopped.await(5, TimeUnit.SECONDS);
    }

    private void next() {
        if (stopping) {
            stopped.countDown();
        } else {
            client.execute(SimpleRequestBuilder.get(url).build(), this);
        }
    }

    @Override
    public void completed(SimpleHttpResponse response) {
        (response.getCode() == 200 ? successes : failures).increment();
        next();
    }

    @Override
    public void failed(Exception cause) {
        failures.increment();
        next();
    }

    @Override
    public void cancelled() {
        failures.increment();
        next();
    }
}
