import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;

/** One Tomcat for each jvmRoute among the arguments. They share no sessions. */
public final class Shop {
    private Shop() {}

    public static void main(String[] routes) throws LifecycleException, InterruptedException {
        for (String route : routes) {
            Tomcat tomcat = new Tomcat();
            tomcat.setBaseDir(route);
            tomcat.setPort(0);
            tomcat.getConnector().setProperty("address", "127.0.0.1");
            tomcat.getEngine().setName(route);
            tomcat.getEngine().setJvmRoute(route);
            Context context = tomcat.addContext("/demo", null);
            Tomcat.addServlet(context, "shop", new ShopServlet(route)).addMapping("/*");
            tomcat.start();
            System.out.println(" " + route + " listens on 127.0.0.1:" + tomcat.getConnector().getLocalPort());
        }
        Thread.currentThread().join();
    }

    /** A POST logs in. Every answer is the route, the user, the path and a link that keeps the session. */
    private static final class ShopServlet extends HttpServlet {
        private static final long serialVersionUID = 1;
        private final String route;

        ShopServlet(String route) {
            this.route = route;
        }

        @Override
        protected void doPost(HttpServletRequest request, HttpServletResponse response) throws IOException {
            request.getSession().setAttribute("user", request.getParameter("user"));
            doGet(request, response);
        }

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            HttpSession session = request.getSession(false);
            Object user = session == null ? "nobody" : session.getAttribute("user");
            response.setContentType("text/plain; charset=utf-8");
            String link = response.encodeURL("/demo/");
            response.getWriter().print(route + "|" + user + "|" + request.getPathInfo() + "|" + link);
        }
    }
}
