rule_files: [../../../monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'emigauge_link_threat{link="a", threat="risky"}', values: "0 1 0x30" }
      - { series: 'emigauge_link_threat{link="a", threat="lost"}', values: "0 0 1 0x30" }
      - { series: 'emigauge_link_threat{link="a", threat="stale"}', values: "0 0 0 1x30" }
      - { series: 'emigauge_link_age_seconds{link="a"}', values: "0 0 0+60x30" }
      - { series: 'up{job="emigauge"}', values: "1x3 0 0 1x30" }
      - { series: 'emigauge_disk_left_bytes{instance="i"}', values: "2500-100x25 0x5" }
      - series: 'emigauge_request_seconds_count{operation="post_link_samples", status="507"}'
        values: "0x27 9+9x5"
      - series: 'emigauge_request_seconds_bucket{operation="post_link_samples", le="0.5"}'
        values: "0+90x5 450x30"
      - series: 'emigauge_request_seconds_bucket{operation="post_link_samples", le="2.5"}'
        values: "0+90x9 810x30"
      - series: 'emigauge_request_seconds_bucket{operation="post_link_samples", le="+Inf"}'
        values: "0+90x9 810x30"
    promql_expr_test:
      - { expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 0m, exp_samples: [] }
      - { expr: *firing, eval_time: 1m, exp_samples: [{ labels: '{alertname="LinkRisky"}', value: 1 }] }
      - { expr: *firing, eval_time: 2m, exp_samples: [{ labels: '{alertname="LinkInDanger"}', value: 1 }] }
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="LinkWentStale"}', value: 1 }
          - { labels: '{alertname="EmigaugeDown"}', value: 1 }
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - { labels: '{alertname="LinkWentStale"}', value: 1 }
          - { labels: '{alertname="LiveSamplesSlow"}', value: 1 }
      - { expr: *firing, eval_time: 14m, exp_samples: [] }
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="DiskFullWithinADay"}', value: 1 }] }
      - expr: *firing
        eval_time: 29m
        exp_samples:
          - { labels: '{alertname="DiskFull"}', value: 1 }
          - { labels: '{alertname="LiveSamplesRefused"}', value: 1 }
