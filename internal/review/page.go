package review

import (
	"crypto/subtle"
	"embed"
	"html/template"
	"net/http"
	"strconv"
	"sync"

	"github.com/merge-arbiter/arbiterd/internal/holds"
)

// shownHolds is the most that one page shows.
const shownHolds = 50

//go:embed page.html style.css
var files embed.FS

// layout is parsed on first use, as most daemons never serve it.
var layout = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"pieces": pieces, "age": age, "sentence": sentence, "options": options, "hasLookAlikes": hasLookAlikes,
	}).ParseFS(files, "page.html"))
})

// view is what the page shows. Without a session it shows the sign-in, which leads on to Next.
type view struct {
	Session *session
	Next    string
	Problem string

	Holds []holds.Hold
	// IsList is true of the page of all open holds, which are Open in number.
	IsList bool
	Open   int

	redirect string
}

func (s service) page(serve func(http.ResponseWriter, *http.Request, *view) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := view{Next: r.URL.Path}
		var err error
		switch v.Session, err = s.sessionOf(r); {
		case v.Session == nil && r.Method == http.MethodPost && err == nil:
			err = errStaleForm
		case v.Session == nil:
		case r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(r.PostFormValue("form_key")), []byte(v.Session.FormKey)) == 0:
			err = errStaleForm
		default:
			err = serve(w, r, &v)
		}
		if err == nil && v.redirect != "" {
			http.Redirect(w, r, v.redirect, http.StatusSeeOther)
			return
		}
		render(w, v, err)
	})
}

func render(w http.ResponseWriter, v view, err error) {
	status := http.StatusOK
	if err != nil {
		status, v.Problem = explain(err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = layout().Execute(w, v) // It fails only if the reviewer has left.
}

func (s service) showOpenHolds(_ http.ResponseWriter, r *http.Request, v *view) error {
	open, err := s.desk.List(r.Context(), v.Session.Allows)
	v.Holds, v.Open, v.IsList = open[:min(len(open), shownHolds)], len(open), err == nil
	return err
}

func (s service) showHold(_ http.ResponseWriter, r *http.Request, v *view) error {
	hold, err := s.find(r.Context(), v.Session.Reviewer, r.PathValue("id"))
	if err == nil {
		v.Holds = []holds.Hold{hold}
	}
	return err
}

// answerByForm takes the button that was pressed: "deny", or the number of a proposal.
func (s service) answerByForm(_ http.ResponseWriter, r *http.Request, v *view) error {
	var answer holds.Answer
	if pressed := r.PostFormValue("answer"); pressed != "deny" {
		proposal, err := strconv.Atoi(pressed)
		if err != nil {
			return errStaleForm
		}
		answer = holds.Answer{Approved: true, Proposal: &proposal}
	}
	hold, err := s.answer(r.Context(), v.Session.Reviewer, r.PathValue("id"), answer)
	v.redirect = "/holds/" + hold.ID
	return err
}
