package vote

import (
	"time"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// Sample is one call to a model, and what came of it.
type Sample struct {
	protocol.Reply
	// Failure is set if the model gave no answer that can be read.
	Failure *Failure
	// IsOwn is true if it is from the agent's own model, under the agent's own key.
	IsOwn bool
	// Fits is true if the agent could take the reply, and its model could carry on from it.
	Fits bool
	// Spoke is true of a first reply if some of it has gone to the agent, so that no other can take its place.
	Spoke bool
	Took  time.Duration

	// The vote sets these. A sample has a ballot unless its branch failed.
	branch    string
	ballot    *tools.Ballot
	effects   []tools.Call
	isHit     bool
	discarded bool
}

// Failure is why a call gave no answer.
type Failure struct {
	Cause metrics.UpstreamCause
	// Err can be logged, which the words of the complaint cannot.
	Err error
	protocol.Complaint
}

// Reply is a reply that the agent is to get. A hold stores it as JSON, so its names are part of a stored format.
type Reply struct {
	protocol.Recording
	// Text is what it says, without its reasoning.
	Text  string       `json:"text,omitempty"`
	Calls []tools.Call `json:"calls,omitempty"`
	// Targets are the values that its effect calls act on.
	Targets []string `json:"targets,omitempty"`
}

// AsReply returns the sample as the agent would get it.
func (s *Sample) AsReply() *Reply {
	reply := &Reply{Recording: s.Recording, Text: s.Words.Text(), Calls: s.Calls}
	if s.ballot != nil {
		for _, target := range s.ballot.Targets {
			reply.Targets = append(reply.Targets, target.Value)
		}
	}
	return reply
}

// IsAnswer is also true of a reply that cannot be used. The model did answer, and would charge for another try.
func (s *Sample) IsAnswer() bool {
	return s.Failure == nil || s.Failure.Cause == metrics.Unreadable || s.Failure.Cause == metrics.TooLong
}

func (s *Sample) onlyReads() bool { return s.ballot != nil && len(s.effects) == 0 && len(s.Calls) > 0 }

func (s *Sample) isUnvouched() bool { return len(unvouched(s)) > 0 }

func (s *Sample) breaksRule() bool { return s.ballot.Rule != "" }
