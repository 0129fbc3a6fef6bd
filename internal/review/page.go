package review

import (
	"crypto/subtle"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// shownHolds is the most that one page shows.
const shownHolds = 50

//go:embed page.html style.css
var files embed.FS

// layout is parsed on first use, as most daemons never serve it.
var layout = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"pieces": pieces, "age": age, "sentence": sentence, "isDoubtful": isDoubtful, "hasLookAlikes": hasLookAlikes,
		"deref": func(number *int) int { return *number },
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

// piece is a run of ordinary text, or the code of one character that would not show.
type piece struct {
	Text     string
	IsHidden bool
}

// pieces splits a text that may be an attacker's. The page marks the hidden characters, so plain text cannot pass for one.
func pieces(text string) (split []piece) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	from := 0
	for at, r := range text {
		if r != '\n' && r != '\t' && printable.IsInvisible(r) {
			split = append(split, piece{Text: text[from:at]}, piece{fmt.Sprintf("%U", r), true})
			from = at + len(string(r))
		}
	}
	return append(split, piece{Text: text[from:]})
}

func isDoubtful(proposal holds.Proposal, field holds.Field) bool {
	return slices.ContainsFunc(proposal.Unvouched, func(target holds.Unvouched) bool { return strings.Contains(field.Value, target.Value) })
}

// hasLookAlikes reports whether a value mixes Latin letters with those of the scripts that can pass for them.
func hasLookAlikes(value string) bool {
	has := func(scripts ...*unicode.RangeTable) bool {
		return strings.ContainsFunc(value, func(r rune) bool { return unicode.In(r, scripts...) })
	}
	return has(unicode.Latin) && has(unicode.Cyrillic, unicode.Greek, unicode.Armenian, unicode.Cherokee)
}

func age(since time.Time) string {
	switch passed := time.Since(since); {
	case passed < 2*time.Minute:
		return "just now"
	case passed < 2*time.Hour:
		return fmt.Sprintf("%d minutes ago", passed/time.Minute)
	default:
		return fmt.Sprintf("%d hours ago", passed/time.Hour)
	}
}

// sentence makes one of an error's words, which start with an ASCII letter.
func sentence(words string) string { return strings.ToUpper(words[:1]) + words[1:] + "." }
