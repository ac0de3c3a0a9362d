<jeus-web-dd>
  <context-path>/shop</context-path>
  <thread-pool>
    <base><name>base</name><min>1</min><max>56</max></base>
    <service-group>
      <name>reports</name>
      <uri>/reports</uri>
      <min>1</min><max>8</max><max-queue>16</max-queue>
    </service-group>
  </thread-pool>
  <handler>
    <uri>/</uri>
    <proxy workers="64">http://127.0.0.1:8081</proxy>
  </handler>
</jeus-web-dd>
