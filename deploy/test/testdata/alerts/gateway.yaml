rule_files: [../../../chart/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: holds alert with their commonest tool and reason, but not in shadow mode or when they are few
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_turns_total{workflow="a",outcome="passed"}', values: 0+100x50}
      - {series: 'arbiter_gateway_turns_total{workflow="a",outcome="committed"}', values: 0+7x50}
      - {series: 'arbiter_gateway_turns_total{workflow="a",outcome="held",namespace="shop",pod="a"}', values: 0+3x50}
      - {series: 'arbiter_gateway_held_turns_total{workflow="a",tool="refund",reason="unvouched_target",on_hold="error"}', values: 0+2x50}
      - {series: 'arbiter_gateway_held_turns_total{workflow="a",tool="email",reason="no_agreement",on_hold="error"}', values: 0+1x50}
      - {series: 'arbiter_gateway_turns_total{workflow="few",outcome="committed"}', values: 0+9x50}
      - {series: 'arbiter_gateway_turns_total{workflow="few",outcome="held"}', values: 0+1x50}
      - {series: 'arbiter_gateway_turns_total{workflow="shadow",outcome="shadow_held"}', values: 0+9x50}
      - {series: 'arbiter_gateway_turns_total{workflow="slight",outcome="held"}', values: 0+0.5x50}
    alert_rule_test:
      - eval_time: 50m
        alertname: ArbiterGatewayHoldsHigh
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a}
            exp_annotations:
              summary: 30% of the voted turns in a are held, most often those of refund for unvouched_target.
              pod: shop/a
              runbook: docs/runbook.md#arbitergatewayholdshigh
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayholdshigh

  - name: turns that cannot be voted on alert however many others pass, but one burst does not
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_turns_total{workflow="a",outcome="passed"}', values: 0+100x30}
      - {series: 'arbiter_gateway_turns_total{workflow="a",outcome="unanswered"}', values: 0+1x30}
      - {series: 'arbiter_gateway_turns_total{workflow="burst",outcome="refused"}', values: 0+0x9 50+0x20}
      - {series: 'arbiter_gateway_turns_total{workflow="rare",outcome="committed"}', values: 0+100x30}
      - {series: 'arbiter_gateway_turns_total{workflow="rare",outcome="unanswered"}', values: 0+1x30}
      - {series: 'arbiter_gateway_turns_total{workflow="none",outcome="refused"}', values: 0+9x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: ArbiterGatewayTurnsFailing
        exp_alerts:
          - exp_labels: {severity: critical, workflow: a, outcome: unanswered}
            exp_annotations:
              summary: The gateway cannot vote on turns of a, which end as unanswered.
              pod: ""
              runbook: docs/runbook.md#arbitergatewayturnsfailing
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayturnsfailing

  - name: upstream errors are a share of their own kind of call
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_turns_total{workflow="a",outcome="passed"}', values: 0+100x40}
      - {series: 'arbiter_gateway_extra_model_calls_total{workflow="a"}', values: 0+4x40}
      - {series: 'arbiter_gateway_upstream_errors_total{workflow="a",sample="first",cause="server_error"}', values: 0+10x40}
      - {series: 'arbiter_gateway_upstream_errors_total{workflow="a",sample="first",cause="timeout"}', values: 0+2x40}
      - {series: 'arbiter_gateway_upstream_errors_total{workflow="a",sample="first",cause="client_error"}', values: 0+10x40}
      - {series: 'arbiter_gateway_upstream_errors_total{workflow="a",sample="further",cause="client_error"}', values: 0+2x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: ArbiterGatewayUpstreamErrors
        exp_alerts:
          - exp_labels: {severity: warning, workflow: a, sample: first, cause: server_error}
            exp_annotations:
              summary: 10% of the first model calls in a fail with server_error.
              pod: ""
              runbook: docs/runbook.md#arbitergatewayupstreamerrors
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayupstreamerrors
          - exp_labels: {severity: warning, workflow: a, sample: further, cause: client_error}
            exp_annotations:
              summary: 50% of the further model calls in a fail with client_error.
              pod: ""
              runbook: docs/runbook.md#arbitergatewayupstreamerrors
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayupstreamerrors

  - name: added latency
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_added_latency_seconds_bucket{workflow="slow",le="30"}', values: 0+8x40}
      - {series: 'arbiter_gateway_added_latency_seconds_bucket{workflow="slow",le="60"}', values: 0+9x40}
      - {series: 'arbiter_gateway_added_latency_seconds_bucket{workflow="slow",le="+Inf"}', values: 0+10x40}
      - {series: 'arbiter_gateway_added_latency_seconds_count{workflow="slow"}', values: 0+10x40}
      - {series: 'arbiter_gateway_added_latency_seconds_bucket{workflow="quick",le="30"}', values: 0+10x40}
      - {series: 'arbiter_gateway_added_latency_seconds_bucket{workflow="quick",le="+Inf"}', values: 0+10x40}
      - {series: 'arbiter_gateway_added_latency_seconds_count{workflow="quick"}', values: 0+10x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: ArbiterGatewaySlow
        exp_alerts:
          - exp_labels: {severity: warning, workflow: slow}
            exp_annotations:
              summary: Voting adds 1m 0s or more to one in ten voted turns of slow.
              pod: ""
              runbook: docs/runbook.md#arbitergatewayslow
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayslow

  - name: spending alerts when it triples, not when it is steady, new or slight
    interval: 1m
    input_series:
      - {series: 'arbiter_gateway_extra_tokens_total{workflow="rising"}', values: 0+100x130 13500+500x69}
      - {series: 'arbiter_gateway_extra_model_calls_total{workflow="rising"}', values: 0+5x200}
      - {series: 'arbiter_gateway_extra_tokens_total{workflow="steady"}', values: 0+500x200}
      - {series: 'arbiter_gateway_extra_model_calls_total{workflow="steady"}', values: 0+5x200}
      - {series: 'arbiter_gateway_extra_tokens_total{workflow="new"}', values: 0+0x130 500+500x69}
      - {series: 'arbiter_gateway_extra_model_calls_total{workflow="new"}', values: 0+5x200}
      - {series: 'arbiter_gateway_extra_tokens_total{workflow="slight"}', values: 0+100x130 13500+500x69}
      - {series: 'arbiter_gateway_extra_model_calls_total{workflow="slight"}', values: 0+1x200}
    alert_rule_test:
      - eval_time: 200m
        alertname: ArbiterGatewaySpendRising
        exp_alerts:
          - exp_labels: {severity: warning, workflow: rising}
            exp_annotations:
              summary: Votes in rising took 30k extra tokens in an hour, over three times as many as in any hour of the week before.
              pod: ""
              runbook: docs/runbook.md#arbitergatewayspendrising
              runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayspendrising
