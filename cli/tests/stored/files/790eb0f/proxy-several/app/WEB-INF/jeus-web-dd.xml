<?xml version="1.0" encoding="UTF-8"?>
<jeus-web-dd xmlns="http://www.tmaxsoft.com/xml/ns/jeus">
  <context-path>/</context-path>
  <handler>
    <uri>/</uri>
    <proxy workers="16">unix:/run/shop.sock</proxy>
    <proxy workers="16">http://app2:8000</proxy>
    <sticky>none</sticky>
    <health-check><path>/up?a&amp;b</path></health-check>
    <hold-streams>all</hold-streams>
    <buffer-uploads>true</buffer-uploads>
    <lenient-urls>true</lenient-urls>
    <response-timeout>5000</response-timeout>
    <read-timeout>600000</read-timeout>
    <tunnel-idle-timeout>600000</tunnel-idle-timeout>
  </handler>
</jeus-web-dd>
