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
        <spool-dir>${SITE}</spool-dir>
        <spool-limit>1073741824</spool-limit>
        <web-connections>
          <http-listener>
            <name>http1</name>
            <server-listener-ref>web</server-listener-ref>
            <trusted-proxies>10.0.0.0/8</trusted-proxies>
            <trusted-proxies>::1</trusted-proxies>
            <!-- No limit here: spool-limit bounds an upload that is buffered. -->
            <max-post-size>-1</max-post-size>
            <stall-timeout>60000</stall-timeout>
            <!-- max is the sum of the upstreams' workers. With no max-queue, a burst waits. -->
            <thread-pool>
              <min>0</min>
              <max>32</max>
              <max-queue-wait>5000</max-queue-wait>
              <auto-fence>true</auto-fence>
              <thread-state-notify>
                <max-thread-active-time>2500</max-thread-active-time>
              </thread-state-notify>
            </thread-pool>
          </http-listener>
        </web-connections>
      </web-engine>
    </server>
  </servers>
  <deployed-applications>
    <deployed-application>
      <id>app</id>
      <!-- Its upstreams are in app/WEB-INF/jeus-web-dd.xml. -->
      <path>app</path>
    </deployed-application>
  </deployed-applications>
</domain>
