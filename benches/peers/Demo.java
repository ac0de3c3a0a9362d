import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;

/** What the Java servers do for a request, so that Tomcat and Jetty run the same handler. */
final class Demo {
    static final byte[] HELLO = "Hello, World!".getBytes(StandardCharsets.US_ASCII);

    private static int releases;

    private Demo() {}

    /** Blocks as the query says: until its round is released, else for its milliseconds. */
    static void block(String round, String ms) throws IOException {
        try {
            if (round != null) {
                awaitRelease(Integer.parseInt(round));
            } else if (ms != null) {
                Thread.sleep(Long.parseLong(ms));
            }
        } catch (InterruptedException e) {
            throw new IOException(e);
        }
    }

    /** Hangs until a time, in milliseconds since 1970, but for no more than {@code most} of them. */
    static void hang(String until, String most) throws IOException {
        if (until != null) {
            long left = Math.min(Long.parseLong(until) - System.currentTimeMillis(), Long.parseLong(most));
            block(null, Long.toString(Math.max(left, 0)));
        }
    }

    /** Keeps the thread busy until it has used this many milliseconds of the processor. */
    static void compute(String ms) {
        if (ms != null) {
            ThreadMXBean threads = ManagementFactory.getThreadMXBean();
            long end = threads.getCurrentThreadCpuTime() + Long.parseLong(ms) * 1_000_000;
            while (threads.getCurrentThreadCpuTime() < end) {
                BigInteger.TEN.pow(2000);
            }
        }
    }

    /**
     * Releases one round of stuck requests for each line of input, so that a warm JVM can be used
     * again. Exits when the input ends, so that the server cannot outlive the harness.
     */
    static void obeyInput() throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        while (input.readLine() != null) {
            release();
        }
        System.exit(0);
    }

    private static synchronized void awaitRelease(int round) throws InterruptedException {
        while (releases <= round) {
            Demo.class.wait();
        }
    }

    private static synchronized void release() {
        releases++;
        Demo.class.notifyAll();
    }
}
