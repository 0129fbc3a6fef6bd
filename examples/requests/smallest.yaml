# Three samples of one prompt. Two agree, so the answer is COMMIT "42".
merge_node: answer
nodes:
  - {id: answer, isolation: sealed}  # sealed: one input, no tools
branches:
  - {id: a, node_id: answer, value: "42", sample_id: resp-1}
  - {id: b, node_id: answer, value: "42", sample_id: resp-2}
  - {id: c, node_id: answer, value: "41", sample_id: resp-3}
