package gateway

import (
	"net/http"
	"regexp"
	"unicode/utf8"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
)

var (
	// plainPath leaves out whatever an upstream could read as another path: dot segments, escapes and parameters.
	plainPath = regexp.MustCompile(`^(/[A-Za-z0-9_@~-][A-Za-z0-9_.:@~-]*)+$`)
	// leavesUpstream fits the paths that a server could resolve to one above the workflow's upstream.
	leavesUpstream = regexp.MustCompile(`[/\\]\.\.|%`)
)

// admit decides whether a request may go on, and to which workflow.
func (t *turn) admit() *protocol.Problem {
	ctx, status, err := t.daemon.Admit(t.request, t.request.Header.Get(TokenHeader), t.name)
	if err != nil {
		return unauthorized(status)
	}
	t.ctx = ctx
	if t.workflow = t.daemon.Workflow(t.name); t.workflow.Gateway == nil || len(t.name) > t.daemon.IDBytes || !plainPath.MatchString("/"+t.name) {
		return newProblem(http.StatusNotFound, codeNotFound,
			"the path must start with a workflow that has a gateway in the operator's file, and %.64q is not one", t.name)
	}
	t.counters, t.memory = t.daemon.Metrics.Workflow(t.workflow.Entry), t.newAccount()

	switch {
	case plainPath.MatchString(t.path) && (t.isTurn || known.IsHarmless(t.request.Method, t.path)):
	case t.isShadow() && !leavesUpstream.MatchString(t.path) && t.request.Method != http.MethodConnect:
	default:
		return newProblem(http.StatusNotFound, codeNotFound, "after the workflow, %s", known.Paths)
	}
	if len(t.runID) > t.daemon.IDBytes || !utf8.ValidString(t.runID) {
		return newProblem(http.StatusBadRequest, codeBadRequest, "%s must be UTF-8 of at most %d bytes", RunIDHeader, t.daemon.IDBytes)
	}
	return nil
}
