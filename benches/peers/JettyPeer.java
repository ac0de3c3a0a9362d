import java.io.IOException;
import java.util.EnumSet;
import javax.servlet.DispatcherType;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.servlet.FilterHolder;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;
import org.eclipse.jetty.servlets.QoSFilter;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/**
 * Jetty with its own bulkhead, QoSFilter, on /demo/stuck. Arguments: port, worker threads, and how
 * many of them that route may hold.
 */
public final class JettyPeer {
    /** Jetty takes its acceptor, selector and reserved threads from the workers' pool. */
    private static final int OWN_THREADS = 4;

    private JettyPeer() {}

    public static void main(String[] args) throws Exception {
        Server server = new Server(new QueuedThreadPool(Integer.parseInt(args[1]) + OWN_THREADS));
        ServerConnector connector = new ServerConnector(server);
        connector.setHost("127.0.0.1");
        connector.setPort(Integer.parseInt(args[0]));
        connector.setAcceptQueueSize(4096);
        server.addConnector(connector);

        ServletContextHandler context = new ServletContextHandler();
        ServletHolder servlet = new ServletHolder(new DemoServlet());
        servlet.setAsyncSupported(true);
        context.addServlet(servlet, "/*");
        FilterHolder qos = context.addFilter(
                QoSFilter.class, "/demo/stuck", EnumSet.of(DispatcherType.REQUEST, DispatcherType.ASYNC));
        qos.setInitParameter("maxRequests", args[2]);
        qos.setInitParameter("waitMs", "0");
        qos.setInitParameter("suspendMs", "600000");
        qos.setAsyncSupported(true);
        server.setHandler(context);
        server.start();
        Demo.obeyInput();
    }

    private static final class DemoServlet extends HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            Demo.block(request.getParameter("round"), request.getParameter("ms"));
            response.setContentType("text/plain");
            response.setContentLength(Demo.HELLO.length);
            response.getOutputStream().write(Demo.HELLO);
        }
    }
}
