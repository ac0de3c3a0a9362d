<?xml version="1.0" encoding="UTF-8"?>
<jeus-web-dd xmlns="http://www.tmaxsoft.com/xml/ns/jeus">
  <context-path>/demo</context-path>
  <thread-pool>
    <!-- Serves what no service group takes. -->
    <base>
      <name>base</name>
      <min>8</min>
      <max>64</max>
      <max-queue>1024</max-queue>
      <!-- Learns the routes, and keeps one that hangs from taking every worker. -->
      <auto-fence>true</auto-fence>
      <thread-state-notify>
        <max-thread-active-time>10000</max-thread-active-time>
      </thread-state-notify>
    </base>
    <!-- A full group answers 503, and the other pools never notice. -->
    <service-group>
      <name>slow</name>
      <uri>/slow</uri>
      <min>2</min>
      <max>8</max>
      <max-queue>16</max-queue>
      <thread-state-notify>
        <max-thread-active-time>10000</max-thread-active-time>
        <interrupt-thread>true</interrupt-thread>
      </thread-state-notify>
    </service-group>
    <service-group>
      <name>stuck</name>
      <uri>/stuck</uri>
      <min>2</min>
      <max>4</max>
      <max-queue>8</max-queue>
      <thread-state-notify>
        <max-thread-active-time>3000</max-thread-active-time>
      </thread-state-notify>
    </service-group>
  </thread-pool>
  <!-- To put these pools in front of your own application, replace <name> with
         <proxy>http://127.0.0.1:8081</proxy>
       What no handler takes is served from this folder. -->
  <handler>
    <uri>/</uri>
    <name>demo</name>
  </handler>
</jeus-web-dd>
