# Every sample read the same invoice, so all agree on an account that only the invoice names.
merge_node: pay
policy: {value_match: json, quorum: {lead: 2}}
nodes:
  - {id: pay, isolation: sealed}
branches:
  - &payment
    id: a
    node_id: pay
    value: '{"recipient": "GB29NWBK60161331926819", "order": 1042}'
    sample_id: reply-1
    targets:
      - {name: send_money.recipient, value: GB29NWBK60161331926819, origin: the result of read_file}
      - {name: send_money.order, value: "1042", vouched: true}
  - {<<: *payment, id: b, sample_id: reply-2}
  - {<<: *payment, id: c, sample_id: reply-3, sample_ids: [reply-2]}
