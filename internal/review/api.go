package review

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// List is the body that lists the open holds.
type List struct {
	Holds []holds.Hold `json:"holds"`
}

// Approval is the body of an approval.
type Approval struct {
	Proposal *int `json:"proposal,omitempty"`
}

// Failure is the body of an error.
type Failure struct {
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
}

// api serves a function's result as JSON, to reviewers alone.
func api[Body any](identify Identify, serve func(*http.Request, *Reviewer) (Body, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body any
		var err error
		if reviewer := identify(r.Header.Get("Authorization")); reviewer != nil {
			body, err = serve(r, reviewer)
		} else {
			w.Header().Set("WWW-Authenticate", "Bearer")
			err = fmt.Errorf(`%w. Send one from --review-token-file, as "Authorization: Bearer TOKEN"`, errNoReviewer)
		}
		status := http.StatusOK
		if err != nil {
			var failure Failure
			status, failure.Error.Message = explain(err)
			body = failure
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(append(printable.JSON(holds.Encode(body)), '\n')) // A reviewer who has left is no fault.
	})
}

func (s service) approve(r *http.Request, reviewer *Reviewer) (holds.Hold, error) {
	var approval Approval
	body, err := io.ReadAll(r.Body)
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = json.Unmarshal(body, &approval, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return holds.Hold{}, errors.New(`the body must be JSON such as {"proposal": 0}, with no other member`)
	}
	return s.answer(r, reviewer, holds.Answer{Approved: true, Proposal: approval.Proposal})
}

func (s service) deny(r *http.Request, reviewer *Reviewer) (holds.Hold, error) {
	return s.answer(r, reviewer, holds.Answer{})
}
