groups:
  # Each ratio is 0, not NaN, while there is no traffic.
  - name: arbiterd.rates
    rules:
      - record: workflow:arbiter_decisions:rate5m
        expr: sum by (workflow) (rate(arbiter_decisions_total[5m]))
      - record: workflow:arbiter_contaminated_decisions:rate5m
        expr: sum by (workflow) (rate(arbiter_contaminated_decisions_total[5m]))
      - record: workflow_kind:arbiter_contamination:rate5m
        expr: sum by (workflow, kind) (rate(arbiter_contamination_total[5m]))
      - record: all:arbiter_contamination:ratio_rate5m
        expr: |
          sum(workflow:arbiter_contaminated_decisions:rate5m) / (sum(workflow:arbiter_decisions:rate5m) > 0)
          or 0 * sum(workflow:arbiter_decisions:rate5m)
      - record: workflow:arbiter_contamination:ratio_rate5m
        expr: |
          workflow:arbiter_contaminated_decisions:rate5m / (workflow:arbiter_decisions:rate5m > 0)
          or 0 * workflow:arbiter_decisions:rate5m
      - record: kind:arbiter_contamination:ratio_rate5m
        expr: |
          sum by (kind) (workflow_kind:arbiter_contamination:rate5m) / on () group_left () (sum(workflow:arbiter_decisions:rate5m) > 0)
          or 0 * sum by (kind) (workflow_kind:arbiter_contamination:rate5m)
      - record: workflow_kind:arbiter_contamination:ratio_rate5m
        expr: |
          workflow_kind:arbiter_contamination:rate5m / on (workflow) group_left () (workflow:arbiter_decisions:rate5m > 0)
          or 0 * workflow_kind:arbiter_contamination:rate5m

  # A share alerts only over 20 decisions or more, so that one vote in a quiet workflow wakes nobody.
  - name: arbiterd.votes
    rules:
      - alert: ArbiterContaminationRising
        expr: |
          sum by (workflow) (increase(arbiter_contaminated_decisions_total[30m]))
            / (sum by (workflow) (increase(arbiter_decisions_total[30m])) >= 20) > 0.05
          unless
          sum by (workflow) (increase(arbiter_contaminated_decisions_total[30m]))
            / sum by (workflow) (increase(arbiter_decisions_total[30m]))
          <= 2 * sum by (workflow) (sum_over_time(workflow:arbiter_contaminated_decisions:rate5m[1d] offset 1h))
            / sum by (workflow) (sum_over_time(workflow:arbiter_decisions:rate5m[1d] offset 1h))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the decisions in {{ $labels.workflow }} are contaminated, over twice the usual share."
          runbook: docs/runbook.md#arbitercontaminationrising
      - alert: ArbiterEscalations
        expr: sum by (workflow) (increase(arbiter_decisions_total{verdict="escalate"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A vote in {{ $labels.workflow }} needs a person."
          runbook: docs/runbook.md#arbiterescalations
      - alert: ArbiterReexpansionsHigh
        expr: |
          sum by (workflow) (increase(arbiter_decisions_total{verdict="reexpand"}[30m]))
            / (sum by (workflow) (increase(arbiter_decisions_total[30m])) >= 20) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the decisions in {{ $labels.workflow }} ask for the vote to be rebuilt."
          runbook: docs/runbook.md#arbiterreexpansionshigh
      - alert: ArbiterEvidenceMissing
        expr: |
          sum by (code) (increase(arbiter_findings_total{code=~".+_unknown"}[30m]))
            / on () group_left () (sum(increase(arbiter_decisions_total[30m])) >= 20) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Orchestrators leave out evidence, and get {{ $labels.code }}."
          runbook: docs/runbook.md#arbiterevidencemissing

  - name: arbiterd.daemon
    rules:
      - alert: ArbiterShedding
        expr: sum by (reason) (rate(arbiter_refused_requests_total{reason=~"overloaded|too_many_streams"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "arbiterd keeps refusing new work as {{ $labels.reason }}."
          runbook: docs/runbook.md#arbitershedding
      - alert: ArbiterDecisionLogDropping
        expr: increase(arbiter_decision_log_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is losing records of its decision log."
          runbook: docs/runbook.md#arbiterdecisionlogdropping
      - alert: ArbiterReloadFailed
        expr: increase(arbiter_reload_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load its changed {{ $labels.source }} files."
          runbook: docs/runbook.md#arbiterreloadfailed
      - alert: ArbiterDown
        expr: up{job="arbiterd"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/runbook.md#arbiterdown
      - alert: ArbiterAbsent
        expr: absent(up{job="arbiterd"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus finds no arbiterd to scrape.
          runbook: docs/runbook.md#arbiterabsent
