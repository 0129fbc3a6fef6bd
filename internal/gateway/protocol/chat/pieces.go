package chat

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

// maxCalls keeps the search for a piece's call quick.
const maxCalls = 1024

var errOddlySplit = errors.New("a tool call is split across chunks in a way that can be put together in two ways")

// callList puts calls together from their pieces. Servers differ in how they mark which call a piece belongs to: some
// give all calls one index or none, some give each piece a new id or a new index, and some repeat the name.
type callList []*streamedCall

type streamedCall struct {
	index    *int
	id, kind string
	name     string
	isCustom bool
	text     []byte // its arguments or its input
	rest     map[string]jsontext.Value
}

// add takes a piece that has been tidied, and adds the bytes that it keeps to size.
func (l *callList) add(piece toolCall, size *int) error {
	f := cmp.Or(piece.Function, piece.Custom, &function{})
	text := string(protocol.ArgumentsOf(f.Arguments) + protocol.ArgumentsOf(f.Input))
	call := l.latestLike(piece, f.Name)
	switch {
	case piece.Function != nil && piece.Custom != nil || len(*l) == maxCalls:
		return errOddlySplit
	case call == nil || call.isFollowedBy(piece.ID, f.Name, text):
		call = &streamedCall{index: piece.Index, rest: map[string]jsontext.Value{}}
		*l = append(*l, call)
	case f.Name != "" && call.name != "" && (f.Name != call.name || startsObject(text) && call.isWhole()):
		// It may be the rest of a name, or another call, or the same call again.
		return errOddlySplit
	}
	call.id, call.kind, call.name = cmp.Or(call.id, piece.ID), cmp.Or(call.kind, piece.Type), cmp.Or(call.name, f.Name)
	call.isCustom, call.text = call.isCustom || piece.Custom != nil, append(call.text, text...)
	*size += len(piece.ID) + len(f.Name) + len(text)
	for name, value := range piece.Rest {
		if protocol.IsSet(value) {
			call.rest[name], *size = value, *size+len(name)+len(value)
		}
	}
	return nil
}

// latestLike returns the call that a piece would continue, or nil. Its index and its id together decide first, and
// then either of them alone.
func (l callList) latestLike(piece toolCall, name string) *streamedCall {
	var byIndex, byID *streamedCall
	for _, call := range slices.Backward(l) {
		hasIndex := piece.Index == nil || call.index != nil && *call.index == *piece.Index
		hasID := piece.ID != "" && piece.ID == call.id
		switch {
		case hasIndex && hasID:
			return call
		case hasIndex:
			byIndex = cmp.Or(byIndex, call)
		case hasID && name == "":
			byID = cmp.Or(byID, call)
		}
	}
	return cmp.Or(byIndex, byID)
}

// isFollowedBy reports whether a piece that could continue the call starts another one.
func (c *streamedCall) isFollowedBy(id, name, text string) bool {
	switch {
	case name == "" || c.name == "" || name == c.name && id != "" && id == c.id:
		return false
	case name != c.name:
		return c.isWhole() || id != "" && id != c.id && (c.isCustom || len(c.text) == 0)
	case c.isCustom:
		return id != ""
	}
	// With neither a new id nor any text, a piece only repeats the name.
	return (startsObject(text) || text == "" && id != "") && c.isWhole()
}

func (c *streamedCall) isWhole() bool {
	return !c.isCustom && bytes.HasSuffix(bytes.TrimSpace(c.text), []byte("}")) && jsontext.Value(c.text).IsValid()
}

func startsObject(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "{") }

// whole returns the calls in the form that every SDK reads alike: each has its place as its index, and an id of its own.
func (l callList) whole() []toolCall {
	var calls []toolCall
	ids := protocol.IDs{}
	for i, c := range l {
		call := toolCall{Index: &i, ID: ids.Fresh(c.id), Type: c.kind, Rest: c.rest}
		switch {
		case c.isCustom:
			call.Custom = &function{Name: c.name, Input: quote(string(c.text))}
		case c.name != "" || len(c.text) > 0:
			call.Function = &function{Name: c.name, Arguments: quote(protocol.Arguments(c.text).OrNone())}
		}
		calls = append(calls, call)
	}
	return calls
}

// quote keeps text that was not valid Unicode from passing for valid arguments. See protocol.ArgumentsOf.
func quote(text string) jsontext.Value {
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		return slices.Insert(quoted, len(quoted)-1, 0xff)
	}
	return quoted
}
