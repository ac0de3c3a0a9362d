<?xml version="1.0"?>
<jeus-web-dd xmlns="http://www.tmaxsoft.com/xml/ns/jeus" version="6.0">
  <!-- 업무 화면 / giao diện người dùng -->
  <!-- <context-path>/old</context-path> -->
  <context-root>/portal</context-root>
  <auto-reload><enable-reload>true</enable-reload></auto-reload>
  <library-ref><library-name>jstl</library-name></library-ref>
  <webinf-first><enabled>true</enabled></webinf-first>
  <res-ref><jndi-info><ref-name>jdbc/main</ref-name></jndi-info></res-ref>
  <session-config><timeout>30</timeout></session-config>
  <mime-mapping><extension>hwp</extension></mime-mapping>
  <error-page><location>/error.jsp</location></error-page>
  <websocket/>
  <async-config>
    <background-thread-pool><min>0</min><max>20</max></background-thread-pool>
    <dispatch-thread-pool><min>0</min><max>20</max></dispatch-thread-pool>
  </async-config>
</jeus-web-dd>
