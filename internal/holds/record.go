package holds

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/store"
)

// format numbers the stored form of a Record, with its replies, and the hashes that lead to it. A store outlives an
// upgrade, so a release must read each earlier format. It refuses a later one, of which it might miss an answer.
const format = 1

// The bounds of each workflow. A workflow that the operator's file does not list shares those of the default entry.
const (
	openFor     = 24 * time.Hour
	answeredFor = 7 * 24 * time.Hour

	mostOpen     = 1_000
	mostAnswered = 10_000
	shelfBytes   = 16 << 20
	// mostBytes bounds one hold, so that a few long ones cannot push out all the others.
	mostBytes = 2 << 20
)

// Record is a hold, and what the gateway needs to answer its request again. It has no key of the caller's.
type Record struct {
	Format int `json:"format"`
	Hold   `json:"hold"`
	// Entry is the name under which the operator's file lists the workflow, and Settings the digest of that entry.
	Entry    string `json:"entry"`
	Settings string `json:"settings"`
	// Tool names the doubtful call's tool, unless the model made that name up.
	Tool string `json:"tool"`
	// Caller is a keyed hash that is equal for the requests of one caller, workflow and protocol.
	Caller string `json:"caller"`
	// Streamed is true if the replies are to a request for a stream. Only such a request can then take one.
	Streamed bool `json:"streamed,omitzero"`
	// Explanation and Decision are for the agent's error.
	Explanation string         `json:"explanation"`
	Decision    jsontext.Value `json:"decision,omitempty"`
	// Question is what the agent's user was asked, if the workflow asks. They may approve any of the first Shown proposals.
	Question string `json:"question,omitempty"`
	Shown    int    `json:"shown,omitzero"`
	// Replies has the reply behind each proposal that is approvable, in a form that only the gateway reads.
	Replies   []jsontext.Value `json:"replies,omitempty"`
	Delivered bool             `json:"delivered,omitzero"`

	// stored is the record as the store had it, which a swap must still find there.
	stored []byte
}

// anyJSON lets through whatever a model wrote.
var anyJSON = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Encode returns JSON text of a hold, or of anything made of its parts.
func Encode(value any) []byte {
	encoded, _ := json.Marshal(value, anyJSON) // Arguments are valid JSON, or their sample would have had no vote.
	return encoded
}

// shorten drops what does not fit within mostBytes: the last proposal's reply, then that proposal, and so on.
// A call is never cut, since a person must not approve what they cannot see.
func (r *Record) shorten() {
	for len(Encode(r)) > mostBytes {
		switch last := len(r.Proposals) - 1; {
		case r.Decision != nil:
			r.Decision = nil
		case last < 0:
			return
		case r.Proposals[last].Approvable:
			r.Proposals[last].Approvable, r.Replies[last] = false, nil
		default:
			r.Proposals, r.Replies = r.Proposals[:last], r.Replies[:last]
		}
	}
}

// shelf keeps answers apart from open holds, so that no flood of requests can push out a person's "no".
func (r *Record) shelf() store.Shelf {
	if r.Answer == nil {
		return openShelf(r.Entry, r.Settings)
	}
	return store.Shelf{Kind: "answers", Workflow: r.Entry, TTL: answeredFor, Entries: mostAnswered, Bytes: shelfBytes}
}

func openShelf(entry, settings string) store.Shelf {
	return store.Shelf{Kind: "holds", Workflow: entry, Version: settings, TTL: openFor, Entries: mostOpen, Bytes: shelfBytes}
}

// outlineShelf outlasts a hold that is answered, and then fetched, at the last moment.
func outlineShelf(entry string) store.Shelf {
	return store.Shelf{Kind: "outlines", Workflow: entry, TTL: openFor + 2*answeredFor, Entries: 2 * mostAnswered}
}
