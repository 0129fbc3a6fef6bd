// Package client gathers the evidence that arbiterd needs and carries out its remedies.
//
// [Client.Vote] judges answers that you already have, and [Client.Ask] draws them
// until the vote is settled. For agents, a [Run] holds a graph of steps, each
// declared with [Voted], [Draft] or [Given]. [Node.Commit] runs a step and returns
// its value once the arbiter says COMMIT, or an error.
//
// The evidence is true only if a step reaches the world through its [Branch]
// alone: tools by [Tool.Call], state by [Branch.Store], actions by
// [Effect.Queue] and other steps' values by [Node.In].
//
// Step values, tool arguments, tool results and effect arguments are copied
// through encoding/json, so what is used is what was compared, and branches
// share no memory through them. Fields that JSON leaves out are lost.
package client
