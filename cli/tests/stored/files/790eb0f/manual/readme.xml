<jeus-web-dd>
  <context-path>/</context-path>
  <thread-pool>
    <base><name>rest</name><min>8</min><max>48</max></base>
    <service-group><name>reports</name><uri>/reports</uri><min>1</min><max>16</max></service-group>
  </thread-pool>
  <handler>
    <uri>/</uri>
    <proxy workers="64">http://127.0.0.1:8081</proxy>
    <hold-streams>except-events</hold-streams>
  </handler>
</jeus-web-dd>
