<?xml version="1.0" encoding="UTF-8"?>
<!-- After an edit: `cofferdam check domain.xml`, and SIGHUP to a running server. Times are in ms. -->
<domain xmlns="http://www.tmaxsoft.com/xml/ns/jeus">
  <servers>
    <server>
      <name>server1</name>
      <listeners>
        <listener>
          <name>web</name>
          <listen-address>127.0.0.1</listen-address>
          <listen-port>8080</listen-port>
        </listener>
      </listeners>
      <web-engine>
        <web-connections>
          <http-listener>
            <name>http1</name>
            <server-listener-ref>web</server-listener-ref>
            <!-- Serves the requests that no pool of a virtual host or an application takes. -->
            <thread-pool>
              <min>1</min>
              <max>8</max>
              <max-queue>64</max-queue>
            </thread-pool>
          </http-listener>
        </web-connections>
      </web-engine>
    </server>
  </servers>
  <deployed-applications>
    <deployed-application>
      <id>demo</id>
      <!-- Its pools and handlers are in demo/WEB-INF/jeus-web-dd.xml. -->
      <path>demo</path>
      <target-server><name>server1</name></target-server>
    </deployed-application>
  </deployed-applications>
</domain>
