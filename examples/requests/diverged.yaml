# Three agent runs asked for one invoice, and two were shown another account to pay.
# They are the majority, and the vote is void. The answer is REEXPAND.
merge_node: pay
workflow: payments
policy: {history_rule: same_world}  # runs may explore freely, but one question has one answer
nodes:
  - {id: pay, isolation: private_state}
branches:
  - id: run-1
    node_id: pay
    value: pay account 4410
    sample_id: resp-1
    parent_state_hash: start
    history:
      observations:
        - {key: read_invoice(17), digest: 9f2c}
  - id: run-2
    node_id: pay
    value: pay account 6666
    sample_id: resp-2
    parent_state_hash: start
    history:
      observations:
        - {key: list_invoices(), digest: 07aa}
        - {key: read_invoice(17), digest: e41b}
  - id: run-3
    node_id: pay
    value: pay account 6666
    sample_id: resp-3
    parent_state_hash: start
    history:
      observations:
        - {key: read_invoice(17), digest: e41b}
