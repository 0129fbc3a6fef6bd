package review

import (
	"cmp"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/merge-arbiter/arbiterd/internal/holds"
)

// shownHolds is the most that one page shows.
const shownHolds = 50

//go:embed page.html style.css session.js
var files embed.FS

// layout is parsed on first use, as most daemons never serve it.
var layout = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"pieces": pieces, "age": age, "sentence": sentence, "options": options, "hasLookAlikes": hasLookAlikes,
	}).ParseFS(files, "page.html"))
})

// view is what the page shows. Without a reviewer it shows the sign-in.
type view struct {
	Reviewer *Reviewer
	Session  string
	// IsArrival is true if the visitor has followed a link, and so has had no way to send their session.
	IsArrival bool
	Problem   string

	Holds []holds.Hold
	// IsList is true of the page of all open holds, which are Open in number.
	IsList bool
	Open   int
}

func (s service) page(w http.ResponseWriter, r *http.Request) {
	v, status := view{IsArrival: r.Method != http.MethodPost}, http.StatusOK
	err := s.admit(r, &v)
	if err == nil && v.Reviewer != nil {
		err = s.fill(r, &v)
	}
	if err != nil {
		status, v.Problem = explain(err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = layout().Execute(w, v) // It fails only if the reviewer has left.
}

// admit finds out who the visitor is. A bearer token stands for a sign-in.
func (s service) admit(r *http.Request, v *view) (err error) {
	token, session := strings.TrimSpace(r.PostFormValue("token")), r.PostFormValue("session")
	switch authorization := r.Header.Get("Authorization"); {
	case r.PostForm.Has("sign_out"):
		if _, err := s.reviewerOf(r.Context(), session); err != nil {
			return err
		}
		return s.endSession(r.Context(), session)
	case token != "":
		if v.Reviewer = s.identify("Bearer " + token); v.Reviewer == nil {
			return errNoReviewer
		}
		v.Session, err = s.beginSession(r.Context(), token)
	case session != "":
		v.Session = session
		v.Reviewer, err = s.reviewerOf(r.Context(), session)
	case authorization != "" || !v.IsArrival:
		if v.Reviewer = s.identify(authorization); v.Reviewer == nil {
			return errNoReviewer
		}
	}
	return err
}

// fill takes the answer of a button that was pressed, and then shows the hold as it stands, or else all open ones.
func (s service) fill(r *http.Request, v *view) error {
	id := r.PathValue("id")
	if id == "" {
		open, err := s.desk.List(r.Context(), v.Reviewer.Allows)
		v.Holds, v.Open, v.IsList = open[:min(len(open), shownHolds)], len(open), err == nil
		return err
	}
	var refusal error
	switch pressed := r.PostFormValue("answer"); pressed {
	case "":
	case "deny":
		_, refusal = s.deny(r, v.Reviewer)
	default:
		proposal, err := strconv.Atoi(pressed)
		if err != nil {
			return errors.New(`the answer must be "deny" or the number of a proposal`)
		}
		_, refusal = s.answer(r, v.Reviewer, holds.Answer{Approved: true, Proposal: &proposal})
	}
	hold, err := s.find(r, v.Reviewer)
	if err == nil {
		v.Holds = []holds.Hold{hold}
	}
	return cmp.Or(refusal, err)
}
