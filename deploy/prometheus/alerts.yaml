# List this file under `rule_files`, and scrape each server's --admin address.
groups:
  - name: cofferdam
    rules:
      # One outage is one alert: the rules for its effects keep quiet while its incident is open.
      - alert: CofferdamIncident
        expr: sum without (symptom) (cofferdam_pool_open_incidents) > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pool }} has an incident; `cofferdam admin incidents` names its cause"

      - alert: CofferdamUpstreamDown
        expr: >
          cofferdam_upstream_down == 1
          unless on (instance) cofferdam_pool_open_incidents{symptom=~"down|hang"} > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.upstream }} does not answer; see `cofferdam admin upstreams`"

      - alert: CofferdamRestartRecommended
        expr: cofferdam_pool_restart_recommended == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Too many workers of {{ $labels.pool }} are blocked; restart {{ $labels.instance }}"

      - alert: CofferdamWorkersBlocked
        expr: >
          cofferdam_pool_workers{state="blocked"} > 0
          unless on (instance, pool) cofferdam_pool_open_incidents > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} workers of {{ $labels.pool }} are blocked; see `cofferdam admin threads`"

      - alert: CofferdamRouteFailing
        expr: >
          sum without (outcome) (rate(cofferdam_route_requests_total{outcome="failed"}[5m]))
          / sum without (outcome) (rate(cofferdam_route_requests_total[5m])) > 0.05
          unless on (instance, pool) max_over_time(cofferdam_pool_open_incidents[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of the requests for {{ $labels.route }} in {{ $labels.pool }} get a 5xx"

      - alert: CofferdamPoolRefusing
        expr: >
          sum without (cause) (rate(cofferdam_pool_rejections_total{cause=~"full|queue_wait|no_.*"}[2m])) > 0
          unless on (instance, pool) max_over_time(cofferdam_pool_open_incidents[2m]) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pool }} refuses requests; see `cofferdam admin pools`"

      - alert: CofferdamQueueSlow
        expr: >
          histogram_quantile(0.99, rate(cofferdam_pool_queue_wait_seconds_bucket[5m])) > 1
          unless on (instance, pool) max_over_time(cofferdam_pool_open_incidents[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Requests wait over a second for a worker of {{ $labels.pool }}"

      - alert: CofferdamUpstreamFailing
        expr: >
          rate(cofferdam_pool_upstream_failures_total[2m]) > 0
          unless on (instance, pool) max_over_time(cofferdam_pool_open_incidents[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An upstream of {{ $labels.pool }} keeps failing; the log has the cause"

      - alert: CofferdamConnectionsNearLimit
        expr: cofferdam_connections / cofferdam_connections_limit > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.connection }} is near its max-connections"

      - alert: CofferdamSelectorLagging
        expr: cofferdam_selector_lag_seconds > 0.1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A selector of {{ $labels.instance }} cannot keep up, which slows every pool"

      - alert: CofferdamAccessLogDropping
        expr: increase(cofferdam_access_log_dropped_lines_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} drops access log lines; is its disk full?"
