// Package wire decodes requests. Two bytes of a message can decode to two hundred, so it counts a
// message's elements first, and decodes only what is within the limits and has been given memory.
package wire

import (
	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

// Reserve is told about the heap that the decoded message will take, whole or in parts, before it is allocated.
// Its error stops the decoding and is returned as it is. Every other error is an *evidence.Error.
type Reserve func(bytes int) error

// list is the limit that a list's elements count toward.
type list uint8

const (
	notAList list = iota
	nodes
	branches
	otherList
)

// listNamed classifies a list of the request itself.
func listNamed(name string) list {
	switch name {
	case "nodes":
		return nodes
	case "branches":
		return branches
	}
	return otherList
}

// slotBytes is an element's place in its slice, with room for the slice's growth.
const slotBytes = 24

// census is the running count of a message.
type census struct {
	limits                    *evidence.Limits
	nodes, branches, elements int
	heapBytes                 int
}

// add counts n more elements. Its error has no field, which the caller knows.
func (c *census) add(kind list, n int) *evidence.Error {
	c.heapBytes += n * slotBytes
	switch kind {
	case nodes:
		if c.nodes += n; c.nodes > c.limits.Nodes {
			return evidence.Invalid("", "more than the limit of %d nodes", c.limits.Nodes)
		}
	case branches:
		if c.branches += n; c.branches > c.limits.Branches {
			return evidence.Invalid("", "more than the limit of %d branches", c.limits.Branches)
		}
	default:
		if c.elements += n; c.elements > c.limits.Elements {
			return evidence.Invalid("", "more than the limit of %d list elements in all", c.limits.Elements)
		}
	}
	return nil
}
