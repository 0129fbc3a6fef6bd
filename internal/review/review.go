// Package review serves the people who answer holds: a JSON API (api.go), and a page (page.go) with a sign-in (session.go).
package review

import (
	"context"
	"errors"
	"net/http"

	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// maxBodyBytes is far above any form or answer.
const maxBodyBytes = 16 << 10

// Reviewer is whom a token stands for.
type Reviewer struct {
	Name   string
	Allows func(workflow string) bool
}

// Identify returns the reviewer whose token an Authorization header bears.
type Identify func(authorization string) (reviewer Reviewer, known bool)

type service struct {
	desk     *holds.Desk
	identify Identify
}

// Handler serves a desk's holds to reviewers.
func Handler(desk *holds.Desk, identify Identify) http.Handler {
	s, routes := service{desk, identify}, http.NewServeMux()
	routes.Handle("GET /v1/holds", s.api(s.listAsJSON))
	routes.Handle("GET /v1/holds/{id}", s.api(s.getAsJSON))
	routes.Handle("POST /v1/holds/{id}/approve", s.api(s.approveByJSON))
	routes.Handle("POST /v1/holds/{id}/deny", s.api(s.denyByJSON))

	routes.Handle("GET /{$}", s.page(s.showOpenHolds))
	routes.Handle("GET /holds/{id}", s.page(s.showHold))
	routes.Handle("POST /holds/{id}", s.page(s.answerByForm))
	routes.Handle("POST /sign-out", s.page(s.signOut))
	routes.HandleFunc("POST /sign-in", s.signIn)
	routes.Handle("GET /style.css", http.FileServerFS(files))

	guarded := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(routes, maxBodyBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

// find does not let a reviewer learn whether another workflow has a hold with this id.
func (s service) find(ctx context.Context, reviewer Reviewer, id string) (holds.Hold, error) {
	record, err := s.desk.Get(ctx, id)
	if err != nil {
		return holds.Hold{}, err
	}
	if !reviewer.Allows(record.Workflow) {
		return holds.Hold{}, holds.ErrUnknown
	}
	return record.Hold, nil
}

func (s service) answer(ctx context.Context, reviewer Reviewer, id string, answer holds.Answer) (holds.Hold, error) {
	if _, err := s.find(ctx, reviewer, id); err != nil {
		return holds.Hold{}, err
	}
	answer.By = reviewer.Name
	record, err := s.desk.Answer(ctx, id, answer)
	if err != nil {
		return holds.Hold{}, err
	}
	return record.Hold, nil
}

var (
	errNoReviewer = errors.New("that is not a reviewer's token")
	errStaleForm  = errors.New("this form is not from your present visit. Load the page again")
)

// explain returns the status and the words for an error. The store's own words are for the operator's log.
func explain(err error) (status int, words string) {
	for cause, status := range map[error]int{
		errNoReviewer: http.StatusUnauthorized, errStaleForm: http.StatusForbidden,
		holds.ErrUnknown: http.StatusNotFound, holds.ErrAnswered: http.StatusConflict,
	} {
		if errors.Is(err, cause) {
			return status, err.Error()
		}
	}
	if errors.Is(err, store.ErrUnavailable) {
		return http.StatusServiceUnavailable, store.ErrUnavailable.Error() + ". Try again"
	}
	return http.StatusBadRequest, err.Error()
}
