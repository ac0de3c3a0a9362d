import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;

/** Embedded Tomcat. Arguments: port, worker threads and, to speak AJP in place of HTTP, a secret. */
public final class TomcatPeer {
    private TomcatPeer() {}

    public static void main(String[] args) throws Exception {
        boolean ajp = args.length > 2;
        Connector connector = new Connector(ajp ? "AJP/1.3" : "HTTP/1.1");
        connector.setPort(Integer.parseInt(args[0]));
        set(connector, "address", "127.0.0.1");
        set(connector, "maxThreads", args[1]);
        set(connector, "acceptCount", "4096");
        set(connector, "maxConnections", "16384");
        if (ajp) {
            set(connector, "secret", args[2]);
        } else {
            set(connector, "maxKeepAliveRequests", "-1");
        }

        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(".");
        tomcat.setConnector(connector);
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "demo", new DemoServlet()).addMapping("/*");
        tomcat.start();
        Demo.obeyInput();
    }

    private static void set(Connector connector, String name, String value) {
        if (!connector.setProperty(name, value)) {
            throw new IllegalArgumentException("Tomcat has no connector property " + name);
        }
    }

    private static final class DemoServlet extends HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            Demo.hang(request.getHeader("Hang-Until"), request.getHeader("Hang-Most"));
            Demo.compute(request.getParameter("cpu"));
            Demo.block(request.getParameter("round"), request.getParameter("ms"));
            response.setContentType("text/plain");
            response.setContentLength(Demo.HELLO.length);
            response.getOutputStream().write(Demo.HELLO);
        }

        @Override
        protected void doPut(HttpServletRequest request, HttpServletResponse response) throws IOException {
            doGet(request, response);
        }

        @Override
        protected void doPost(HttpServletRequest request, HttpServletResponse response) throws IOException {
            request.getInputStream().transferTo(response.getOutputStream());
        }
    }
}
