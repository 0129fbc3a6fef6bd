// Package review serves the people who answer holds: a JSON API (api.go), and a page (page.go) with a sign-in (session.go).
package review

import (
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

// Identify returns the reviewer whose token an Authorization header bears, or nil.
type Identify func(authorization string) *Reviewer

type service struct {
	desk     *holds.Desk
	identify Identify
}

// Handler serves a desk's holds to reviewers.
func Handler(desk *holds.Desk, identify Identify) http.Handler {
	s, routes := service{desk, identify}, http.NewServeMux()
	routes.Handle("GET /v1/holds", api(identify, s.list))
	routes.Handle("GET /v1/holds/{id}", api(identify, s.find))
	routes.Handle("POST /v1/holds/{id}/approve", api(identify, s.approve))
	routes.Handle("POST /v1/holds/{id}/deny", api(identify, s.deny))

	for _, page := range []string{"GET /{$}", "POST /{$}", "GET /holds/{id}", "POST /holds/{id}"} {
		routes.HandleFunc(page, s.page)
	}
	routes.Handle("GET /style.css", http.FileServerFS(files))
	routes.Handle("GET /session.js", http.FileServerFS(files))

	guarded := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(routes, maxBodyBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

func (s service) list(r *http.Request, reviewer *Reviewer) (List, error) {
	open, err := s.desk.List(r.Context(), reviewer.Allows)
	return List{open}, err
}

// find returns the hold that a request's path names. A reviewer cannot learn that another workflow has one with this id.
func (s service) find(r *http.Request, reviewer *Reviewer) (holds.Hold, error) {
	record, err := s.desk.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return holds.Hold{}, err
	}
	if !reviewer.Allows(record.Workflow) {
		return holds.Hold{}, holds.ErrUnknown
	}
	return record.Hold, nil
}

func (s service) answer(r *http.Request, reviewer *Reviewer, answer holds.Answer) (holds.Hold, error) {
	hold, err := s.find(r, reviewer)
	if err != nil {
		return hold, err
	}
	answer.By = reviewer.Name
	record, err := s.desk.Answer(r.Context(), hold.ID, answer)
	if err != nil {
		return hold, err
	}
	return record.Hold, nil
}

var (
	errNoReviewer = errors.New("that is not a reviewer's token")
	errSignedOut  = errors.New("your sign-in has ended, and nothing was done. Please sign in again")
)

// explain returns the status and the words for an error. The store's own words are for the operator's log.
func explain(err error) (status int, words string) {
	switch {
	case errors.Is(err, errNoReviewer), errors.Is(err, errSignedOut):
		return http.StatusUnauthorized, err.Error()
	case errors.Is(err, holds.ErrUnknown):
		return http.StatusNotFound, err.Error()
	case errors.Is(err, holds.ErrAnswered):
		return http.StatusConflict, err.Error()
	case errors.Is(err, store.ErrUnavailable):
		return http.StatusServiceUnavailable, store.ErrUnavailable.Error() + ". Try again"
	}
	return http.StatusBadRequest, err.Error()
}
