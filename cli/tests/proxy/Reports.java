import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;

/** A Tomcat of 64 threads, whose reports hang until a request to /resume. */
public final class Reports extends HttpServlet {
    private static final long serialVersionUID = 1;
    private final AtomicInteger inReports = new AtomicInteger();
    private final transient AtomicReference<CountDownLatch> resumed =
            new AtomicReference<>(new CountDownLatch(1));

    public static void main(String[] arguments) throws LifecycleException, InterruptedException {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("maxThreads", "64");
        Tomcat.addServlet(tomcat.addContext("", null), "reports", new Reports()).addMapping("/*");
        tomcat.start();
        System.out.println(" tomcat listens on 127.0.0.1:" + tomcat.getConnector().getLocalPort());
        Thread.currentThread().join();
    }

    /** Any other path answers with the number of threads that are in a report. */
    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String path = request.getPathInfo();
        if (path.startsWith("/reports")) {
            report(path.endsWith("/streamed"), response);
            return;
        }
        if (path.equals("/resume")) {
            // A new latch for later reports, so that they hang again.
            resumed.getAndSet(new CountDownLatch(1)).countDown();
        }
        response.getWriter().print(inReports.get());
    }

    private void report(boolean streamed, HttpServletResponse response) throws IOException {
        inReports.incrementAndGet();
        try {
            if (streamed) {
                response.getWriter().println("the first row");
                response.flushBuffer();
            }
        } finally {
            awaitResume();
            inReports.decrementAndGet();
        }
    }

    private void awaitResume() {
        try {
            resumed.get().await();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
