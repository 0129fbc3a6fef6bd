# Two annotations serve the runbook. runbook_url links to the alert's entry. pod, on an alert that sums over daemons,
# is the NAMESPACE/POD that counted the most, whose decision log is the one to read.
groups:
  # Each ratio is 0, not NaN, while there is no traffic.
  - name: arbiterd.rates
    rules:
      # The contamination rate. A step counts once, whatever its repairs.
      - record: workflow:arbiter_steps:rate5m
        expr: sum by (workflow) (rate(arbiter_steps_total[5m]))
      - record: workflow:arbiter_contaminated_steps:rate5m
        expr: sum by (workflow) (rate(arbiter_contaminated_steps_total[5m]))
      - record: all:arbiter_contaminated_steps:ratio_rate5m
        expr: |
          sum(workflow:arbiter_contaminated_steps:rate5m) / (sum(workflow:arbiter_steps:rate5m) > 0)
          or 0 * sum(workflow:arbiter_steps:rate5m)
      - record: workflow:arbiter_contaminated_steps:ratio_rate5m
        expr: |
          workflow:arbiter_contaminated_steps:rate5m / (workflow:arbiter_steps:rate5m > 0)
          or 0 * workflow:arbiter_steps:rate5m

      # These are over votes, of which a repaired step has several.
      - record: workflow:arbiter_votes:rate5m
        expr: sum by (workflow) (rate(arbiter_votes_total[5m]))
      - record: workflow:arbiter_contaminated_votes:rate5m
        expr: sum by (workflow) (rate(arbiter_contaminated_votes_total[5m]))
      - record: all:arbiter_contaminated_votes:ratio_rate5m
        expr: |
          sum(workflow:arbiter_contaminated_votes:rate5m) / (sum(workflow:arbiter_votes:rate5m) > 0)
          or 0 * sum(workflow:arbiter_votes:rate5m)
      - record: workflow:arbiter_contaminated_votes:ratio_rate5m
        expr: |
          workflow:arbiter_contaminated_votes:rate5m / (workflow:arbiter_votes:rate5m > 0)
          or 0 * workflow:arbiter_votes:rate5m

      # These are over all decisions, those on given steps too.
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

  # A share alerts only over 20 steps or votes, so that a single one in a quiet workflow wakes nobody.
  - name: arbiterd.votes
    rules:
      - record: workflow_verdict:arbiter_votes:increase30m
        expr: sum by (workflow, verdict) (increase(arbiter_votes_total[30m]))
      - record: workflow:arbiter_contaminated_steps:ratio_increase30m
        expr: |
          sum by (workflow) (increase(arbiter_contaminated_steps_total[30m]))
            / (sum by (workflow) (increase(arbiter_steps_total[30m])) >= 20)
      # 1 for each daemon and workflow with an escalation in the last 15 minutes. increase() would miss the first ones,
      # since the series of a workflow that is not listed begins above 0. So this looks for a count that is new or has
      # changed, and for any count in a daemon that started within that time. The hour bridges missed scrapes.
      - record: instance_workflow:arbiter_escalations:any15m
        expr: |
          sgn(
            last_over_time(arbiter_decisions_total{verdict="escalate"}[15m]) > 0
            unless
              last_over_time(arbiter_decisions_total{verdict="escalate"}[15m])
              == last_over_time(arbiter_decisions_total{verdict="escalate"}[1h] offset 15m)
            or
              arbiter_decisions_total{verdict="escalate"} > 0
              and on (job, instance) time() - process_start_time_seconds < 15 * 60
          )

      - alert: ArbiterContaminationRising
        expr: |
          workflow:arbiter_contaminated_steps:ratio_increase30m > 0.05
          unless
          workflow:arbiter_contaminated_steps:ratio_increase30m
            <= 2 * sum_over_time(workflow:arbiter_contaminated_steps:rate5m[1d] offset 1h)
              / sum_over_time(workflow:arbiter_steps:rate5m[1d] offset 1h)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the steps in {{ $labels.workflow }} are contaminated,
            over twice the usual share.
          pod: >-
            {{ $counts := printf `increase(arbiter_contaminated_steps_total{workflow=%q}[30m])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbitercontaminationrising
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercontaminationrising
      - alert: ArbiterEscalations
        expr: sum by (workflow) (instance_workflow:arbiter_escalations:any15m)
        labels: {severity: warning}
        annotations:
          summary: "A vote in {{ $labels.workflow }} needs a person."
          pod: >-
            {{ $counts := printf `instance_workflow:arbiter_escalations:any15m{workflow=%q}` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbiterescalations
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterescalations
      - alert: ArbiterReexpansionsHigh
        expr: |
          sum by (workflow) (workflow_verdict:arbiter_votes:increase30m{verdict="reexpand"})
            / (sum by (workflow) (workflow_verdict:arbiter_votes:increase30m) >= 20) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the votes in {{ $labels.workflow }} have to be rebuilt."
          pod: >-
            {{ $counts := printf `increase(arbiter_decisions_total{workflow=%q,verdict="reexpand"}[30m])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbiterreexpansionshigh
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterreexpansionshigh
      - alert: ArbiterEvidenceMissing
        expr: |
          sum by (code) (increase(arbiter_findings_total{code=~".+_unknown"}[30m]))
            / on () group_left () (sum(workflow_verdict:arbiter_votes:increase30m) >= 20) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Orchestrators leave out evidence, and get {{ $labels.code }}."
          pod: >-
            {{ $counts := printf `increase(arbiter_findings_total{code=%q}[30m])` $labels.code -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbiterevidencemissing
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterevidencemissing

  - name: arbiterd.gateway
    rules:
      - record: workflow_outcome:arbiter_gateway_turns:increase30m
        expr: sum by (workflow, outcome) (increase(arbiter_gateway_turns_total[30m]))
      - record: workflow:arbiter_gateway_extra_tokens:increase1h
        expr: sum by (workflow) (increase(arbiter_gateway_extra_tokens_total[1h]))

      # A hold in shadow mode stops nobody, so it does not count.
      - alert: ArbiterGatewayHoldsHigh
        expr: |
          sum by (workflow) (workflow_outcome:arbiter_gateway_turns:increase30m{outcome="held"})
            / (sum by (workflow) (workflow_outcome:arbiter_gateway_turns:increase30m{outcome=~"committed|read_first|held"}) >= 20)
          > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $holds := printf `arbiter_gateway_held_turns_total{workflow=%q,on_hold!="shadow"}` $labels.workflow -}}
            {{ $value | humanizePercentage }} of the voted turns in {{ $labels.workflow }} are held
            {{- range printf `topk(1, sum by (tool, reason) (increase(%s[30m])))` $holds | query -}}
            , most often those of {{ .Labels.tool }} for {{ .Labels.reason }}{{ end }}.
          pod: >-
            {{ $counts := printf `increase(arbiter_gateway_turns_total{workflow=%q,outcome="held"}[30m])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbitergatewayholdshigh
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayholdshigh
      # Most turns have no effect and pass. They are left out, or they would hide a gateway that can vote on none.
      - alert: ArbiterGatewayTurnsFailing
        expr: |
          (workflow_outcome:arbiter_gateway_turns:increase30m{outcome=~"unanswered|refused",workflow!="none"} >= 5)
            / on (workflow) group_left ()
              sum by (workflow) (workflow_outcome:arbiter_gateway_turns:increase30m{outcome!~"passed|upstream_error"})
          > 0.05
          and sum by (workflow, outcome) (rate(arbiter_gateway_turns_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The gateway cannot vote on turns of {{ $labels.workflow }}, which end as {{ $labels.outcome }}."
          pod: >-
            {{ $counts := printf `increase(arbiter_gateway_turns_total{workflow=%q,outcome=~"unanswered|refused"}[30m])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbitergatewayturnsfailing
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayturnsfailing
      # A provider's refusal of the agent's own request is the agent's business.
      - alert: ArbiterGatewayUpstreamErrors
        expr: |
          (sum by (workflow, sample, cause) (
            increase(arbiter_gateway_upstream_errors_total{sample="first",cause!="client_error"}[30m])
          ) >= 5) / on (workflow) group_left () sum by (workflow) (workflow_outcome:arbiter_gateway_turns:increase30m)
          > 0.05
          or
          (sum by (workflow, sample, cause) (increase(arbiter_gateway_upstream_errors_total{sample="further"}[30m])) >= 5)
            / on (workflow) group_left () sum by (workflow) (increase(arbiter_gateway_extra_model_calls_total[30m]))
          > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the {{ $labels.sample }} model calls in {{ $labels.workflow }} fail
            with {{ $labels.cause }}.
          pod: >-
            {{ $counts := printf `increase(arbiter_gateway_upstream_errors_total{workflow=%q}[30m])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbitergatewayupstreamerrors
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayupstreamerrors
      - alert: ArbiterGatewaySlow
        expr: |
          histogram_quantile(0.9, sum by (workflow, le) (increase(arbiter_gateway_added_latency_seconds_bucket[30m]))) > 30
          and sum by (workflow) (increase(arbiter_gateway_added_latency_seconds_count[30m])) >= 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Voting adds {{ $value | humanizeDuration }} or more to one in ten voted turns of {{ $labels.workflow }}."
          pod: >-
            {{ $counts := printf `increase(arbiter_gateway_added_latency_seconds_sum{workflow=%q}[30m])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbitergatewayslow
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayslow
      # The busiest hour is the measure, so that each morning is not a rise.
      - alert: ArbiterGatewaySpendRising
        expr: |
          workflow:arbiter_gateway_extra_tokens:increase1h
            > 3 * (max_over_time(workflow:arbiter_gateway_extra_tokens:increase1h[7d] offset 2h) > 0)
          and sum by (workflow) (increase(arbiter_gateway_extra_model_calls_total[1h])) >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Votes in {{ $labels.workflow }} took {{ $value | humanize }} extra tokens in an hour,
            over three times as many as in any hour of the week before.
          pod: >-
            {{ $counts := printf `increase(arbiter_gateway_extra_tokens_total{workflow=%q}[1h])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbitergatewayspendrising
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitergatewayspendrising

  - name: arbiterd.holds
    rules:
      # Replicas that share a store report the same holds. A turn that waits gives up after 9 minutes by default, so it
      # alerts sooner. With on_hold: ask the agent's own user answers, or does not.
      - alert: ArbiterHoldsWaiting
        expr: |
          max by (workflow, on_hold) (arbiter_gateway_oldest_hold_age_seconds{on_hold="wait"}) > 5 * 60
          or max by (workflow, on_hold) (arbiter_gateway_oldest_hold_age_seconds{on_hold="error"}) > 60 * 60
        labels: {severity: warning}
        annotations:
          summary: "A hold in {{ $labels.workflow }} has waited {{ $value | humanizeDuration }} for a person."
          pod: >-
            {{ $counts := printf `arbiter_gateway_oldest_hold_age_seconds{workflow=%q}` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbiterholdswaiting
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterholdswaiting
      - alert: ArbiterHoldWebhookFailing
        expr: sum by (workflow) (increase(arbiter_gateway_notify_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Reviewers were not told of a hold in {{ $labels.workflow }}."
          pod: >-
            {{ $counts := printf `increase(arbiter_gateway_notify_failures_total{workflow=%q}[15m])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbiterholdwebhookfailing
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterholdwebhookfailing
      - alert: ArbiterStoreFailing
        expr: increase(arbiter_gateway_store_errors_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use the gateway's store, and refuses the turns that need it."
          runbook: docs/runbook.md#arbiterstorefailing
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterstorefailing
      - alert: ArbiterStoreForgetting
        # A busy workflow always forgets old passages. That matters once all of them turn over within an hour.
        expr: >-
          sum by (workflow, kind) (increase(arbiter_gateway_store_forgotten_total{kind!="passages"}[15m])) > 0
          or sum by (workflow, kind) (increase(arbiter_gateway_store_forgotten_total{kind="passages"}[1h])) > 100000
        labels: {severity: warning}
        annotations:
          summary: "The gateway is at its bound on the {{ $labels.kind }} of {{ $labels.workflow }}, and forgets the oldest."
          pod: >-
            {{ $counts := printf `increase(arbiter_gateway_store_forgotten_total{workflow=%q}[15m])` $labels.workflow -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbiterstoreforgetting
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterstoreforgetting

  - name: arbiterd.daemon
    rules:
      - alert: ArbiterShedding
        expr: sum by (reason) (rate(arbiter_refused_requests_total{reason=~"overloaded|too_many_streams"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "arbiterd keeps refusing new work as {{ $labels.reason }}."
          pod: >-
            {{ $counts := printf `increase(arbiter_refused_requests_total{reason=%q}[5m])` $labels.reason -}}
            {{ range printf `topk(1, sum by (namespace, pod) (%s))` $counts | query -}}
            {{ if .Labels.pod }}{{ .Labels.namespace }}/{{ .Labels.pod }}{{ end }}{{ end }}
          runbook: docs/runbook.md#arbitershedding
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitershedding
      - alert: ArbiterDecisionLogDropping
        expr: increase(arbiter_decision_log_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is losing records of its decision log."
          runbook: docs/runbook.md#arbiterdecisionlogdropping
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterdecisionlogdropping
      - alert: ArbiterDecisionLogFailing
        expr: increase(arbiter_decision_log_errors_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its decision log."
          runbook: docs/runbook.md#arbiterdecisionlogfailing
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterdecisionlogfailing
      # It lasts until the files are mended.
      - alert: ArbiterReloadFailed
        expr: arbiter_reload_failing == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load its changed {{ $labels.source }} files."
          runbook: docs/runbook.md#arbiterreloadfailed
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterreloadfailed
      - alert: ArbiterCertificateExpiring
        expr: arbiter_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400 >= 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
          runbook: docs/runbook.md#arbitercertificateexpiring
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercertificateexpiring
      - alert: ArbiterCertificateRunningOut
        expr: arbiter_tls_certificate_expiry_timestamp_seconds - time() < 86400
        labels: {severity: critical}
        annotations:
          summary: >-
            The certificate of {{ $labels.instance }}
            {{ if gt $value 0.0 }}expires in {{ $value | humanizeDuration }}{{ else }}has expired{{ end }}.
          runbook: docs/runbook.md#arbitercertificaterunningout
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbitercertificaterunningout
      - alert: ArbiterDown
        expr: up{job="arbiterd"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/runbook.md#arbiterdown
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterdown
      - alert: ArbiterAbsent
        expr: absent(up{job="arbiterd"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus finds no arbiterd to scrape."
          runbook: docs/runbook.md#arbiterabsent
          runbook_url: https://github.com/merge-arbiter/arbiterd/blob/main/docs/runbook.md#arbiterabsent
