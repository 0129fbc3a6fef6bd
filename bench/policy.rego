# What a team might write in place of the arbiter. It covers only replica counts,
# parent hashes, logs, ledgers and the majority, and it works out no repair.
package arbiter

branches[node.id] := [b | some b in input.branches; b.node_id == node.id] if {
	some node in input.nodes
}

findings contains ["UNDER_REPLICATED", id] if {
	some id, voters in branches
	count(voters) < 3
}

findings contains ["PARENTS_DIVERGED", id] if {
	some id, voters in branches
	count({b.parent_state_hash | some b in voters}) > 1
}

findings contains ["HISTORY_DIVERGED", id] if {
	some id, voters in branches
	count({b.history | some b in voters}) > 1
}

writes[write.key] contains [b.id, to_number(write.sequence)] if {
	some b in input.branches
	some write in b.ledger.writes
}

findings contains ["ENTANGLED", b.node_id] if {
	some b in input.branches
	some read in b.ledger.reads
	some [writer, sequence] in writes[read.key]
	writer != b.id
	sequence <= to_number(read.sequence)
}

winners[id] := value if {
	some id, voters in branches
	some value in {b.value | some b in voters}
	2 * count([b | some b in voters; b.value == value]) > count(voters)
}

findings contains ["NO_QUORUM", id] if {
	some id, _ in branches
	not winners[id]
}

decision := {"verdict": "COMMIT", "value": winners[input.merge_node]} if {
	count(findings) == 0
} else := {"verdict": "REFUSE", "findings": findings}
