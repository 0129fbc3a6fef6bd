rule_files: [../chart/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: contamination alerts when it doubles or is new, not when it is steady or the traffic is slight
    interval: 1m
    input_series:
      - {series: 'arbiter_decisions_total{workflow="rising"}', values: 0+100x240}
      - {series: 'arbiter_contaminated_decisions_total{workflow="rising"}', values: 0+4x180 730+10x59}
      - {series: 'arbiter_decisions_total{workflow="new"}', values: 0+0x180 100+100x59}
      - {series: 'arbiter_contaminated_decisions_total{workflow="new"}', values: 0+0x180 10+10x59}
      - {series: 'arbiter_decisions_total{workflow="steady"}', values: 0+100x240}
      - {series: 'arbiter_contaminated_decisions_total{workflow="steady"}', values: 0+10x240}
      - {series: 'arbiter_decisions_total{workflow="slight"}', values: 0+0x215 5+0x24}
      - {series: 'arbiter_contaminated_decisions_total{workflow="slight"}', values: 0+0x215 5+0x24}
    alert_rule_test:
      - {eval_time: 180m, alertname: ArbiterContaminationRising}
      - eval_time: 240m
        alertname: ArbiterContaminationRising
        exp_alerts:
          - exp_labels: {severity: warning, workflow: rising}
            exp_annotations:
              summary: 10% of the decisions in rising are contaminated, over twice the usual share.
              runbook: docs/runbook.md#arbitercontaminationrising
          - exp_labels: {severity: warning, workflow: new}
            exp_annotations:
              summary: 10% of the decisions in new are contaminated, over twice the usual share.
              runbook: docs/runbook.md#arbitercontaminationrising

  - name: verdicts and findings
    interval: 1m
    input_series:
      - {series: 'arbiter_decisions_total{workflow="a",verdict="commit"}', values: 0+6x60}
      - {series: 'arbiter_decisions_total{workflow="a",verdict="reexpand"}', values: 0+2x60}
      - {series: 'arbiter_decisions_total{workflow="b",verdict="commit"}', values: 0+9x60}
      - {series: 'arbiter_decisions_total{workflow="b",verdict="reexpand"}', values: 0+1x60}
      - {series: 'arbiter_decisions_total{workflow="b",verdict="escalate"}', values: 0+0x9 1+0x50}
      - {series: 'arbiter_findings_total{code="ledger_unknown"}', values: 0+2x60}
      - {series: 'arbiter_findings_total{code="input_unknown"}', values: 0+0.5x60}
      - {series: 'arbiter_findings_total{code="tie"}', values: 0+3x60}
    alert_rule_test:
      - eval_time: 11m
        alertname: ArbiterEscalations
        exp_alerts:
          - exp_labels: {severity: warning, workflow: b}
            exp_annotations: {summary: A vote in b needs a person., runbook: "docs/runbook.md#arbiterescalations"}
      - {eval_time: 30m, alertname: ArbiterEscalations}
      - eval_time: 60m
        alertname: ArbiterReexpansionsHigh
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a}
            exp_annotations:
              summary: 25% of the decisions in a ask for the vote to be rebuilt.
              runbook: docs/runbook.md#arbiterreexpansionshigh
      - eval_time: 60m
        alertname: ArbiterEvidenceMissing
        exp_alerts:
          - exp_labels: {severity: warning, code: ledger_unknown}
            exp_annotations:
              summary: Orchestrators leave out evidence, and get ledger_unknown.
              runbook: docs/runbook.md#arbiterevidencemissing

  - name: the daemon
    interval: 1m
    input_series:
      - {series: 'arbiter_refused_requests_total{reason="overloaded"}', values: 0+1x20}
      - {series: 'arbiter_refused_requests_total{reason="too_many_streams"}', values: 0+0x16 9+0x3}
      - {series: 'arbiter_refused_requests_total{reason="invalid"}', values: 0+1x20}
      - {series: 'arbiter_decision_log_dropped_total{instance="a"}', values: 0+0x10 1+0x9}
      - {series: 'arbiter_decision_log_dropped_total{instance="b"}', values: 7+0x20}
      - {series: 'arbiter_reload_failures_total{instance="a",source="tls"}', values: 0+0x10 1+0x9}
      - {series: 'arbiter_reload_failures_total{instance="a",source="tokens"}', values: 0+0x20}
      - {series: 'up{job="arbiterd",instance="a"}', values: 1+0x10 0+0x9}
      - {series: 'up{job="arbiterd",instance="b"}', values: 1+0x18 0 0}
      - {series: 'up{job="other",instance="c"}', values: 0+0x40}
    alert_rule_test:
      - eval_time: 20m
        alertname: ArbiterShedding
        exp_alerts:
          - exp_labels: {severity: critical, reason: overloaded}
            exp_annotations: {summary: arbiterd keeps refusing new work as overloaded., runbook: "docs/runbook.md#arbitershedding"}
      - eval_time: 20m
        alertname: ArbiterDecisionLogDropping
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a is losing records of its decision log., runbook: "docs/runbook.md#arbiterdecisionlogdropping"}
      - eval_time: 20m
        alertname: ArbiterReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, source: tls}
            exp_annotations: {summary: a could not load its changed tls files., runbook: "docs/runbook.md#arbiterreloadfailed"}
      - eval_time: 20m
        alertname: ArbiterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: arbiterd, instance: a}
            exp_annotations: {summary: a cannot be scraped., runbook: "docs/runbook.md#arbiterdown"}
      - {eval_time: 20m, alertname: ArbiterAbsent}
      - eval_time: 40m
        alertname: ArbiterAbsent
        exp_alerts:
          - exp_labels: {severity: critical, job: arbiterd}
            exp_annotations: {summary: Prometheus finds no arbiterd to scrape., runbook: "docs/runbook.md#arbiterabsent"}
