rule_files: [../../../chart/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a hold alerts once for all replicas, sooner if its turn waits, and never if the agent's user was asked
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_oldest_hold_age_seconds{workflow="a",on_hold="wait",namespace="shop",pod="a"}', values: 0+60x10 0+0x60}
      - {series: 'arbiter_gateway_oldest_hold_age_seconds{workflow="a",on_hold="wait",namespace="shop",pod="b"}', values: 0+59x10 0+0x60}
      - {series: 'arbiter_gateway_oldest_hold_age_seconds{workflow="b",on_hold="error"}', values: 0+60x70}
      - {series: 'arbiter_gateway_oldest_hold_age_seconds{workflow="chat",on_hold="ask"}', values: 0+60x70}
    alert_rule_test:
      - {eval_time: 5m, alertname: ArbiterHoldsWaiting}
      - eval_time: 6m
        alertname: ArbiterHoldsWaiting
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a, on_hold: wait}
            exp_annotations:
              summary: A hold in a has waited 6m 0s for a person.
              pod: "shop/a"
              runbook: docs/runbook.md#arbiterholdswaiting
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterholdswaiting
      - {eval_time: 30m, alertname: ArbiterHoldsWaiting}
      - eval_time: 61m
        alertname: ArbiterHoldsWaiting
        exp_alerts:
          - exp_labels: {severity: warning, workflow: b, on_hold: error}
            exp_annotations:
              summary: A hold in b has waited 1h 1m 0s for a person.
              pod: ""
              runbook: docs/runbook.md#arbiterholdswaiting
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterholdswaiting

  - name: a store that stays down alerts, and one that stumbles does not
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_store_errors_total{instance="down"}', values: 0+4x10}
      - {series: 'arbiter_gateway_store_errors_total{instance="once"}', values: 0+0x3 9+0x7}
    alert_rule_test:
      - eval_time: 6m
        alertname: ArbiterStoreFailing
        exp_alerts:
          - exp_labels: {severity: critical, instance: down}
            exp_annotations:
              summary: down cannot use the gateway's store, and refuses the turns that need it.
              runbook: docs/runbook.md#arbiterstorefailing
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterstorefailing

  - name: one lost webhook or forgotten entry alerts for 15 minutes
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_notify_failures_total{workflow="a"}', values: 0+0x4 1+0x30}
      - {series: 'arbiter_gateway_store_forgotten_total{workflow="a",kind="answers"}', values: 0+0x4 1+0x30}
      - {series: 'arbiter_gateway_store_forgotten_total{workflow="a",kind="holds"}', values: 0+0x35}
    alert_rule_test:
      - eval_time: 10m
        alertname: ArbiterHoldWebhookFailing
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a}
            exp_annotations:
              summary: Reviewers were not told of a hold in a.
              pod: ""
              runbook: docs/runbook.md#arbiterholdwebhookfailing
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterholdwebhookfailing
      - eval_time: 10m
        alertname: ArbiterStoreForgetting
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a, kind: answers}
            exp_annotations:
              summary: The gateway is at its bound on the answers of a, and forgets the oldest.
              pod: ""
              runbook: docs/runbook.md#arbiterstoreforgetting
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterstoreforgetting
      - {eval_time: 25m, alertname: ArbiterHoldWebhookFailing}
      - {eval_time: 25m, alertname: ArbiterStoreForgetting}

  - name: forgotten passages alert only when all of them turn over within an hour
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_store_forgotten_total{workflow="busy",kind="passages"}', values: 0+1000x70}
      - {series: 'arbiter_gateway_store_forgotten_total{workflow="flooded",kind="passages"}', values: 0+2000x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: ArbiterStoreForgetting
        exp_alerts:
          - exp_labels: {severity: warning, workflow: flooded, kind: passages}
            exp_annotations:
              summary: The gateway is at its bound on the passages of flooded, and forgets the oldest.
              pod: ""
              runbook: docs/runbook.md#arbiterstoreforgetting
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterstoreforgetting
