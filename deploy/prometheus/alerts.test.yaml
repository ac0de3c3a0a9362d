# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a sick pool alerts, and its neighbour does not
    interval: 30s
    input_series:
      - { series: 'cofferdam_pool_restart_recommended{pool="sick"}', values: 1x20 }
      - { series: 'cofferdam_pool_restart_recommended{pool="well"}', values: 0x20 }
      - { series: 'cofferdam_pool_workers{pool="sick",state="blocked"}', values: 4x20 }
      - { series: 'cofferdam_pool_workers{pool="well",state="busy"}', values: 4x20 }
      - { series: 'cofferdam_pool_rejections_total{pool="sick",cause="full"}', values: 0+9x20 }
      - { series: 'cofferdam_pool_rejections_total{pool="well",cause="client_gone"}', values: 0+9x20 }
      - { series: 'cofferdam_pool_answers_total{pool="sick",class="5xx"}', values: 0+9x20 }
      - { series: 'cofferdam_pool_answers_total{pool="well",class="5xx"}', values: 0+9x20 }
      - { series: 'cofferdam_pool_answers_total{pool="well",class="2xx"}', values: 0+900x20 }
      - { series: 'cofferdam_pool_queue_wait_seconds_bucket{pool="sick",le="2"}', values: 0x20 }
      - { series: 'cofferdam_pool_queue_wait_seconds_bucket{pool="sick",le="+Inf"}', values: 0+9x20 }
      - { series: 'cofferdam_pool_upstream_failures_total{pool="sick"}', values: 0+9x20 }
      - { series: 'cofferdam_pool_fenced_routes{pool="sick"}', values: 1x20 }
      - { series: 'cofferdam_pool_fenced_routes{pool="well"}', values: 0x20 }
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
          - { labels: '{alertname="CofferdamFenceUp",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamPoolRefusing",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamQueueSlow",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamServerErrors",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamUpstreamFailing",pool="sick"}', value: 1 }
          - { labels: '{alertname="CofferdamConnectionsNearLimit"}', value: 1 }
          - { labels: '{alertname="CofferdamSelectorLagging"}', value: 1 }
          - { labels: '{alertname="CofferdamAccessLogDropping"}', value: 1 }
