# Three of five branches approve a quote, but the price that they rest on was run
# only twice, and the two runs disagree. The answer is PROVISIONAL.
merge_node: quote
workflow: quotes
nodes:
  - {id: price}
  - {id: quote, depends_on: [price]}
branches:
  - id: price-1
    node_id: price
    value: 90
    sample_id: resp-1
    <<: &clean  # one parent state, no tool calls, no shared state
      parent_state_hash: s1
      history: {}
      ledger: {}
  - {id: price-2, node_id: price, value: 120, sample_id: resp-2, <<: *clean}

  - {id: quote-1, node_id: quote, value: approve, sample_id: resp-3, <<: *clean, inputs: [{node_id: price, value: 90}]}
  - {id: quote-2, node_id: quote, value: approve, sample_id: resp-4, <<: *clean, inputs: [{node_id: price, value: 90}]}
  - {id: quote-3, node_id: quote, value: approve, sample_id: resp-5, <<: *clean, inputs: [{node_id: price, value: 120}]}
  - {id: quote-4, node_id: quote, value: decline, sample_id: resp-6, <<: *clean, inputs: [{node_id: price, value: 120}]}
  - {id: quote-5, node_id: quote, value: decline, sample_id: resp-7, <<: *clean, inputs: [{node_id: price, value: 120}]}
