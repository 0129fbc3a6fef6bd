package gateway

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	// plainPath leaves out whatever an upstream could read as another path: dot segments, escapes and parameters.
	plainPath = regexp.MustCompile(`^(/[A-Za-z0-9_@~-][A-Za-z0-9_.:@~-]*)+$`)
	// modelList fits a list of models and one model, whose name may have a slash in it.
	modelList = regexp.MustCompile(`/models(/.+)?$`)
	// replyless paths never answer with a tool call.
	replyless = []string{"/embeddings", "/messages/count_tokens", "/responses/input_tokens"}
)

// admit decides whether a request may go on, and to which workflow.
func (t *turn) admit() *problem {
	ctx, status, err := t.daemon.Admit(t.request, t.request.Header.Get(TokenHeader), t.name)
	if err != nil {
		return unauthorized(status)
	}
	t.ctx = ctx
	if t.workflow = t.daemon.Workflow(t.name); t.workflow.Gateway == nil || len(t.name) > t.daemon.IDBytes || !plainPath.MatchString("/"+t.name) {
		return newProblem(http.StatusNotFound, codeNotFound,
			"the path must start with a workflow that has a gateway in the operator's file, and %.64q is not one", t.name)
	}
	t.counters = t.daemon.Metrics.Workflow(t.workflow.Entry)

	method := t.request.Method
	switch {
	case !plainPath.MatchString(t.path):
		return errPath
	case t.isTurn && method == http.MethodPost:
	case method == http.MethodGet && modelList.MatchString(t.path) && !strings.Contains(t.path, "/responses/") && !t.isTurn:
	case method == http.MethodPost && slices.ContainsFunc(replyless, func(end string) bool { return strings.HasSuffix(t.path, end) }):
	default:
		return errPath
	}
	if len(t.runID) > t.daemon.IDBytes || !utf8.ValidString(t.runID) {
		return newProblem(http.StatusBadRequest, codeBadRequest, "%s must be UTF-8 of at most %d bytes", RunIDHeader, t.daemon.IDBytes)
	}
	return nil
}
