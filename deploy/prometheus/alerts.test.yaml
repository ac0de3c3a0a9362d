# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: trouble that is no incident alerts, and a well neighbour does not
    interval: 30s
    input_series:
      - { series: 'cofferdam_pool_open_incidents{pool="sick",symptom="hang"}', values: 0x20 }
      - { series: 'cofferdam_pool_restart_recommended{pool="sick"}', values: 1x20 }
      - { series: 'cofferdam_pool_restart_recommended{pool="well"}', values: 0x20 }
      - { series: 'cofferdam_pool_workers{pool="sick",state="blocked"}', values: 4x20 }
      - { series: 'cofferdam_pool_workers{pool="well",state="busy"}', values: 4x20 }
      - { series: 'cofferdam_pool_rejections_total{pool="sick",cause="full"}', values: 0+9x20 }
      - { series: 'cofferdam_pool_rejections_total{pool="well",cause="client_gone"}', values: 0+9x20 }
      - { series: 'cofferdam_route_requests_total{pool="sick",route="GET /a",outcome="failed"}', values: 0+9x20 }
      - { series: 'cofferdam_route_requests_total{pool="well",route="GET /b",outcome="failed"}', values: 0+9x20 }
      - { series: 'cofferdam_route_requests_total{pool="well",route="GET /b",outcome="served"}', values: 0+900x20 }
      - { series: 'cofferdam_pool_queue_wait_seconds_bucket{pool="sick",le="2"}', values: 0x20 }
      - { series: 'cofferdam_pool_queue_wait_seconds_bucket{pool="sick",le="+Inf"}', values: 0+9x20 }
      - { series: 'cofferdam_pool_upstream_failures_total{pool="sick"}', values: 0+9x20 }
      - { series: 'cofferdam_upstream_down{upstream="dead"}', values: 1x20 }
      - { series: 'cofferdam_upstream_down{upstream="draining"}', values: 0x20 }
      - { series: 'cofferdam_connections{connection="web"}', values: 95x20 }
      - { series: 'cofferdam_connections_limit{connection="web"}', values: 100x20 }
      - { series: 'cofferdam_selector_lag_seconds{selector="0"}', values: 0.5x20 }
      - { series: cofferdam_access_log_dropped_lines_total, values: 0+9x20 }
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="CofferdamRestartRecommended",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamWorkersBlocked",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamUpstreamDown"}', value: 1 }
          - { labels: '{alertname="CofferdamPoolRefusing",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamQueueSlow",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamRouteFailing",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamUpstreamFailing",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamConnectionsNearLimit"}', value: 1 }
          - { labels: '{alertname="CofferdamSelectorLagging"}', value: 1 }
          - { labels: '{alertname="CofferdamAccessLogDropping"}', value: 1 }

  - name: an outage is one alert, and none follows its end
    interval: 30s
    input_series:
      - { series: 'cofferdam_pool_open_incidents{pool="sick",symptom="hang"}', values: 1x20 0x20 }
      - { series: 'cofferdam_pool_open_incidents{pool="well",symptom="hang"}', values: 0x41 }
      - { series: 'cofferdam_upstream_down{upstream="frozen"}', values: 1x20 0x20 }
      - { series: 'cofferdam_pool_workers{pool="sick",state="blocked"}', values: 4x20 0x20 }
      - { series: 'cofferdam_pool_rejections_total{pool="sick",cause="full"}', values: 0+9x20 180x20 }
      - { series: 'cofferdam_pool_upstream_failures_total{pool="sick"}', values: 0+9x20 180x20 }
      - { series: 'cofferdam_route_requests_total{pool="sick",route="GET /a",outcome="failed"}', values: 0+9x20 180x20 }
      - { series: 'cofferdam_pool_queue_wait_seconds_bucket{pool="sick",le="2"}', values: 0x41 }
      - { series: 'cofferdam_pool_queue_wait_seconds_bucket{pool="sick",le="+Inf"}', values: 0+9x20 180x20 }
    promql_expr_test:
      - expr: count by (alertname, pool) (count_over_time(ALERTS{alertstate="firing"}[20m]))
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="CofferdamIncident",pool="sick"}', value: 1 }
