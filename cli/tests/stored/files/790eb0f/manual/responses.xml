<web-engine>
  <default-error-page>/srv/error.html</default-error-page>
  <response-header><custom-header>
    <header-field><field-name>X-Frame-Options</field-name><field-value>DENY</field-value></header-field>
  </custom-header></response-header>
</web-engine>
