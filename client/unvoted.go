package client

import "fmt"

// Writes to the store are no part of a vote, so a model's text could pass through the store and around the lanes.

// write is what a key was set to. With no digest, it stands for the key's being there at all.
type write struct{ key, digest string }

// noteWrites remembers which of a winner's writes rest on its word alone, since not all who agreed with it made them.
func (n *node) noteWrites(winner *outcome, endorsers []*outcome) {
	unvoted := n.run.unvoted
	for key, ours := range winner.writes {
		value, presence := write{key, ours.digest()}, write{key: key}
		delete(unvoted, value)
		delete(unvoted, presence)
		if n.given && n.endorsers != nil {
			unvoted[value] = n.id
		}
		for _, endorser := range endorsers {
			theirs, wrote := endorser.writes[key]
			isAnswer := wrote && string(ours.value) == winner.answer && string(theirs.value) == endorser.answer // in any spelling
			if n.fewest > 1 && !isAnswer && (!wrote || theirs.digest() != ours.digest()) {
				if unvoted[value] = n.id; !theirs.found {
					unvoted[presence] = n.id
				}
			}
		}
	}
}

// checkRead takes the branch's vote away if it has read such a write. A given step then holds a model's text.
func (b *Branch) checkRead(seen write) error {
	var misuse error
	_ = b.record(func() {
		_, isOwn := b.writes[seen.key]
		if step := b.node.run.unvoted[seen]; step == "" || isOwn || b.node.fewest == 1 {
			return
		} else if b.readText = true; !b.node.given {
			misuse = fmt.Errorf("the store's key %q, from step %q: %w", seen.key, step, ErrUnvotedWrite)
		}
	})
	return b.disqualify(misuse)
}
