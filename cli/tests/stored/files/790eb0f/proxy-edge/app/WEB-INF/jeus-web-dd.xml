<?xml version="1.0" encoding="UTF-8"?>
<jeus-web-dd xmlns="http://www.tmaxsoft.com/xml/ns/jeus">
  <context-path>/</context-path>
  <handler>
    <uri>/</uri>
    <proxy workers="100" protocol="http2">https://app:8443</proxy>
    <ca-file>${SITE}/tls.pem</ca-file>
    <hold-streams>except-events</hold-streams>
    <buffer-uploads>false</buffer-uploads>
    <lenient-urls>true</lenient-urls>
    <response-timeout>60000</response-timeout>
    <read-timeout>3600000</read-timeout>
    <tunnel-idle-timeout>3600000</tunnel-idle-timeout>
  </handler>
</jeus-web-dd>
