package client

import (
	"errors"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Target is a recipient, account, link or the like that an answer would act on. Branches that all copied it
// from one poisoned text agree, so a vote whose winner has a target that is not vouched is escalated.
type Target struct {
	// Name says what it is, such as "send_money.recipient".
	Name  string
	Value string
	// Vouched says that a trusted source, such as the user, names this value.
	Vouched bool
	// Origin says where the value was seen, if anywhere, for the person who reviews it.
	Origin string
}

// Target reports whom or what the branch's value and effects would act on. Call it for each target.
func (b *Branch) Target(target Target) {
	err := target.check()
	switch n := b.node; {
	case target.Vouched:
	case n.given:
		err = errors.New("a given step has no vote that could hold a target that is not vouched; declare it with Voted")
	case n.draft && n.source == nil:
		err = ErrDraftActs
	}
	if b.spoil(err) == nil {
		_ = b.record(func() { b.targets = append(b.targets, target) })
	}
}

func (t Target) check() error { return checkText("Target.Name", t.Name, maxIDBytes) }

func targetMessages(targets []Target) (messages []*pb.Target) {
	for _, t := range targets {
		messages = append(messages, &pb.Target{
			Name: t.Name, Value: excerpt(t.Value, maxKeyBytes), Vouched: t.Vouched, Origin: excerpt(t.Origin, maxIDBytes),
		})
	}
	return messages
}
