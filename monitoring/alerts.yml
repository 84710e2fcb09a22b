# Prometheus alert rules. They expect the scrape job to be called `emigauge`.
groups:
  - name: emigauge-links
    rules:
      - alert: LinkInDanger
        expr: max by (link) (emigauge_link_threat{threat=~"losing_lock|lost"}) == 1
        labels: { severity: critical }
        annotations:
          summary: "The link {{ $labels.link }} is losing lock, or is lost."
      - alert: LinkRisky
        expr: max by (link) (emigauge_link_threat{threat="risky"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "The link {{ $labels.link }} is risky."
      # An aircraft that has landed stays stale, so this ends after ten minutes.
      - alert: LinkWentStale
        expr: >
          max by (link) (emigauge_link_threat{threat="stale"}) == 1
          and on (link) emigauge_link_age_seconds < 600
        labels: { severity: warning }
        annotations:
          summary: "The link {{ $labels.link }} has no current radio data."
  - name: emigauge-service
    rules:
      - alert: EmigaugeDown
        expr: up{job="emigauge"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} or its database does not answer."
      - alert: LiveSamplesRefused
        expr: >
          sum by (instance)
          (rate(emigauge_request_seconds_count{operation="post_link_samples", status=~"5.."}[2m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses live samples."
      - alert: LiveSamplesSlow
        expr: >
          histogram_quantile(0.99, sum by (instance, le)
          (rate(emigauge_request_seconds_bucket{operation="post_link_samples"}[2m]))) > 0.5
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Live samples wait over 0.5 s on {{ $labels.instance }}."
      - alert: DiskFull
        expr: emigauge_disk_left_bytes == 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} takes live links only. Free some space or delete old data."
      - alert: DiskFullWithinADay
        expr: predict_linear(emigauge_disk_left_bytes[1h], 86400) < 0 and emigauge_disk_left_bytes > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At the last hour's rate, the disk of {{ $labels.instance }} is full within a day."
