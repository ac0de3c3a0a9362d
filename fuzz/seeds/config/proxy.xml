<?xml version="1.0" encoding="EUC-KR"?>
<jeus-web-dd><context-path>/a</context-path>
  <handler><uri>/b/*,/c</uri><watch>false</watch><sticky>jvm-route</sticky><ca-file>a.pem</ca-file>
    <proxy route="x">http://[::1]:9</proxy><proxy route="y">https://localhost</proxy>
    <connect-timeout>1</connect-timeout><abandon-hold>0</abandon-hold></handler>
</jeus-web-dd>
