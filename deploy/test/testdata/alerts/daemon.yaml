rule_files: [../../../chart/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: refusals, the decision log and scrapes
    interval: 1m
    input_series:
      - {series: 'arbiter_refused_requests_total{reason="overloaded",namespace="shop",pod="a"}', values: 0+1x20}
      - {series: 'arbiter_refused_requests_total{reason="too_many_streams"}', values: 0+0x16 9+0x3}
      - {series: 'arbiter_refused_requests_total{reason="invalid"}', values: 0+1x20}
      - {series: 'arbiter_decision_log_dropped_total{instance="a"}', values: 0+0x10 1+0x9}
      - {series: 'arbiter_decision_log_dropped_total{instance="b"}', values: 7+0x20}
      - {series: 'arbiter_decision_log_errors_total{instance="a"}', values: 0+60x20}
      - {series: 'arbiter_decision_log_errors_total{instance="b"}', values: 0+0x13 1+0x6}
      - {series: 'up{job="arbiterd",instance="a"}', values: 1+0x10 0+0x9}
      - {series: 'up{job="arbiterd",instance="b"}', values: 1+0x18 0 0}
      - {series: 'up{job="other",instance="c"}', values: 0+0x40}
    alert_rule_test:
      - eval_time: 20m
        alertname: ArbiterShedding
        exp_alerts:
          - exp_labels: {severity: critical, reason: overloaded}
            exp_annotations:
              summary: arbiterd keeps refusing new work as overloaded.
              pod: shop/a
              runbook: docs/runbook.md#arbitershedding
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitershedding
      - eval_time: 20m
        alertname: ArbiterDecisionLogDropping
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a is losing records of its decision log.
              runbook: docs/runbook.md#arbiterdecisionlogdropping
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterdecisionlogdropping
      - eval_time: 20m
        alertname: ArbiterDecisionLogFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a cannot write its decision log.
              runbook: docs/runbook.md#arbiterdecisionlogfailing
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterdecisionlogfailing
      - eval_time: 20m
        alertname: ArbiterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: arbiterd, instance: a}
            exp_annotations:
              summary: a cannot be scraped.
              runbook: docs/runbook.md#arbiterdown
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterdown
      - {eval_time: 20m, alertname: ArbiterAbsent}
      - eval_time: 40m
        alertname: ArbiterAbsent
        exp_alerts:
          - exp_labels: {severity: critical, job: arbiterd}
            exp_annotations:
              summary: Prometheus finds no arbiterd to scrape.
              runbook: docs/runbook.md#arbiterabsent
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterabsent

  - name: a failed reload alerts until it is mended
    interval: 1m
    input_series:
      - {series: 'arbiter_reload_failing{instance="a",source="config"}', values: 0+0x9 1+0x70}
      - {series: 'arbiter_reload_failures_total{instance="a",source="config"}', values: 0+0x9 1+0x70}
      - {series: 'arbiter_reload_failing{instance="mended",source="tls"}', values: 0+0x9 1+0x4 0+0x65}
      - {series: 'arbiter_reload_failures_total{instance="mended",source="tls"}', values: 0+0x9 1+0x70}
    alert_rule_test:
      - eval_time: 20m
        alertname: ArbiterReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: config}
            exp_annotations:
              summary: a could not load its changed config files.
              runbook: docs/runbook.md#arbiterreloadfailed
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterreloadfailed
      - eval_time: 80m
        alertname: ArbiterReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: config}
            exp_annotations:
              summary: a could not load its changed config files.
              runbook: docs/runbook.md#arbiterreloadfailed
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterreloadfailed

  - name: certificates
    interval: 1m
    input_series:
      - {series: 'arbiter_tls_certificate_expiry_timestamp_seconds{instance="fresh"}', values: 2592000 2592000}
      - {series: 'arbiter_tls_certificate_expiry_timestamp_seconds{instance="week"}', values: 604860 604860}
      - {series: 'arbiter_tls_certificate_expiry_timestamp_seconds{instance="hour"}', values: 3660 3660}
      - {series: 'arbiter_tls_certificate_expiry_timestamp_seconds{instance="past"}', values: 30 30}
    alert_rule_test:
      - eval_time: 1m
        alertname: ArbiterCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, instance: week}
            exp_annotations:
              summary: The certificate of week expires in 7d 0h 0m 0s.
              runbook: docs/runbook.md#arbitercertificateexpiring
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercertificateexpiring
      - eval_time: 1m
        alertname: ArbiterCertificateRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, instance: hour}
            exp_annotations:
              summary: The certificate of hour expires in 1h 0m 0s.
              runbook: docs/runbook.md#arbitercertificaterunningout
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercertificaterunningout
          - exp_labels: {severity: critical, instance: past}
            exp_annotations:
              summary: The certificate of past has expired.
              runbook: docs/runbook.md#arbitercertificaterunningout
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercertificaterunningout
