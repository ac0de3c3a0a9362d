<web-engine>
  <alert-webhook format="pagerduty" routing-key="${PAGERDUTY_KEY}">https://events.pagerduty.com/v2/enqueue</alert-webhook>
</web-engine>
