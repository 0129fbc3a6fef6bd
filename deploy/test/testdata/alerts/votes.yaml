rule_files: [../../../chart/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: contamination alerts when it doubles or is new, not when it is steady or the traffic is slight
    interval: 1m
    input_series:
      - {series: 'arbiter_steps_total{workflow="rising"}', values: 0+100x240}
      - {series: 'arbiter_contaminated_steps_total{workflow="rising"}', values: 0+4x180 730+10x59}
      - {series: 'arbiter_steps_total{workflow="new"}', values: 0+0x180 100+100x59}
      - {series: 'arbiter_contaminated_steps_total{workflow="new"}', values: 0+0x180 10+10x59}
      - {series: 'arbiter_steps_total{workflow="steady"}', values: 0+100x240}
      - {series: 'arbiter_contaminated_steps_total{workflow="steady"}', values: 0+10x240}
      - {series: 'arbiter_steps_total{workflow="slight"}', values: 0+0x215 5+0x24}
      - {series: 'arbiter_contaminated_steps_total{workflow="slight"}', values: 0+0x215 5+0x24}
    alert_rule_test:
      - {eval_time: 180m, alertname: ArbiterContaminationRising}
      - eval_time: 240m
        alertname: ArbiterContaminationRising
        exp_alerts:
          - exp_labels: {severity: warning, workflow: rising}
            exp_annotations:
              summary: 10% of the steps in rising are contaminated, over twice the usual share.
              pod: ""
              runbook: docs/runbook.md#arbitercontaminationrising
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercontaminationrising
          - exp_labels: {severity: warning, workflow: new}
            exp_annotations:
              summary: 10% of the steps in new are contaminated, over twice the usual share.
              pod: ""
              runbook: docs/runbook.md#arbitercontaminationrising
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercontaminationrising

  - name: repairs and given steps do not dilute the rate, and the worst pod is named
    interval: 1m
    input_series:
      - {series: 'arbiter_steps_total{workflow="a",namespace="shop",pod="calm"}', values: 0+50x50}
      - {series: 'arbiter_steps_total{workflow="a",namespace="shop",pod="noisy"}', values: 0+50x50}
      - {series: 'arbiter_contaminated_steps_total{workflow="a",namespace="shop",pod="calm"}', values: 0+1x50}
      - {series: 'arbiter_contaminated_steps_total{workflow="a",namespace="shop",pod="noisy"}', values: 0+9x50}
      - {series: 'arbiter_votes_total{workflow="a"}', values: 0+250x50}
      - {series: 'arbiter_contaminated_votes_total{workflow="a"}', values: 0+10x50}
      - {series: 'arbiter_decisions_total{workflow="a"}', values: 0+1000x50}
      - {series: 'arbiter_contaminated_decisions_total{workflow="a"}', values: 0+10x50}
    alert_rule_test:
      - eval_time: 50m
        alertname: ArbiterContaminationRising
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a}
            exp_annotations:
              summary: 10% of the steps in a are contaminated, over twice the usual share.
              pod: "shop/noisy"
              runbook: docs/runbook.md#arbitercontaminationrising
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercontaminationrising
    promql_expr_test:
      - expr: round(100 * workflow:arbiter_contaminated_steps:ratio_rate5m)
        eval_time: 50m
        exp_samples: [{labels: '{workflow="a"}', value: 10}]
      - expr: round(100 * workflow:arbiter_contaminated_votes:ratio_rate5m)
        eval_time: 50m
        exp_samples: [{labels: '{workflow="a"}', value: 4}]
      - expr: round(100 * workflow:arbiter_contamination:ratio_rate5m)
        eval_time: 50m
        exp_samples: [{labels: '{workflow="a"}', value: 1}]

  - name: an escalation alerts for 15 minutes, even if it is the first that its series shows
    interval: 1m
    input_series:
      - {series: 'arbiter_decisions_total{workflow="listed",verdict="escalate"}', values: 0+0x29 1+0x40}
      - {series: 'arbiter_decisions_total{workflow="new",verdict="escalate",namespace="shop",pod="a"}', values: _x30 1+0x40}
      - {series: 'arbiter_decisions_total{workflow="finished",verdict="escalate"}', values: _x30 2 stale}
      - {series: 'arbiter_decisions_total{workflow="calm",verdict="escalate"}', values: _x30 0+0x40}
      - {series: 'arbiter_decisions_total{workflow="calm",verdict="commit"}', values: _x30 1+1x40}
      # Scrapes failed for a while, and the count is an old one.
      - {series: 'arbiter_decisions_total{workflow="gap",verdict="escalate"}', values: 3+0x14 stale _x19 3+0x35}
      # The daemon started again, and the same count is a new escalation.
      - {series: 'arbiter_decisions_total{workflow="restarted",verdict="escalate",instance="r"}', values: 1+0x28 stale 1+0x40}
      - {series: 'process_start_time_seconds{instance="r"}', values: 0+0x28 1740+0x41}
    alert_rule_test:
      - {eval_time: 28m, alertname: ArbiterEscalations}
      - eval_time: 40m
        alertname: ArbiterEscalations
        exp_alerts:
          - exp_labels: {severity: warning, workflow: listed}
            exp_annotations:
              summary: A vote in listed needs a person.
              pod: ""
              runbook: docs/runbook.md#arbiterescalations
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterescalations
          - exp_labels: {severity: warning, workflow: new}
            exp_annotations:
              summary: A vote in new needs a person.
              pod: shop/a
              runbook: docs/runbook.md#arbiterescalations
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterescalations
          - exp_labels: {severity: warning, workflow: finished}
            exp_annotations:
              summary: A vote in finished needs a person.
              pod: ""
              runbook: docs/runbook.md#arbiterescalations
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterescalations
          - exp_labels: {severity: warning, workflow: restarted}
            exp_annotations:
              summary: A vote in restarted needs a person.
              pod: ""
              runbook: docs/runbook.md#arbiterescalations
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterescalations
      - {eval_time: 47m, alertname: ArbiterEscalations}

  - name: a workflow's name stays text in the query for the pod
    interval: 1m
    input_series:
      - {series: 'arbiter_decisions_total{workflow="a\"b`%s",verdict="escalate",namespace="shop",pod="a"}', values: 1}
    alert_rule_test:
      - eval_time: 1m
        alertname: ArbiterEscalations
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a"b`%s}
            exp_annotations:
              summary: A vote in a"b`%s needs a person.
              pod: shop/a
              runbook: docs/runbook.md#arbiterescalations
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterescalations

  - name: rebuilt votes and missing evidence
    interval: 1m
    input_series:
      - {series: 'arbiter_votes_total{workflow="a",verdict="commit"}', values: 0+6x60}
      - {series: 'arbiter_votes_total{workflow="a",verdict="reexpand"}', values: 0+2x60}
      - {series: 'arbiter_decisions_total{workflow="a",verdict="commit"}', values: 0+60x60}
      - {series: 'arbiter_votes_total{workflow="b",verdict="commit"}', values: 0+9x60}
      - {series: 'arbiter_votes_total{workflow="b",verdict="reexpand"}', values: 0+1x60}
      - {series: 'arbiter_findings_total{code="ledger_unknown",namespace="shop",pod="a"}', values: 0+2x60}
      - {series: 'arbiter_findings_total{code="input_unknown"}', values: 0+0.5x60}
      - {series: 'arbiter_findings_total{code="tie"}', values: 0+3x60}
    alert_rule_test:
      - eval_time: 60m
        alertname: ArbiterReexpansionsHigh
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a}
            exp_annotations:
              summary: 25% of the votes in a have to be rebuilt.
              pod: ""
              runbook: docs/runbook.md#arbiterreexpansionshigh
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterreexpansionshigh
      - eval_time: 60m
        alertname: ArbiterEvidenceMissing
        exp_alerts:
          - exp_labels: {severity: warning, code: ledger_unknown}
            exp_annotations:
              summary: Orchestrators leave out evidence, and get ledger_unknown.
              pod: shop/a
              runbook: docs/runbook.md#arbiterevidencemissing
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterevidencemissing
