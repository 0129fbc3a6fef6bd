package review

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/store"
)

// A session's cookie holds its end and the reviewer's token, sealed under the store's secret. So it works on every
// replica, it stops working when the token is taken out of the file, and it is of no use as a token.
const (
	cookieName   = "arbiterd_review"
	sessionLasts = 12 * time.Hour
	signedOut    = "signed out:"
)

// session is a reviewer's visit to the page.
type session struct {
	Reviewer
	// FormKey must come back with each form. No other site can read it.
	FormKey string
}

func (s service) sealer(ctx context.Context) (cipher.AEAD, error) {
	secret, err := s.desk.Store.Secret(ctx)
	if err != nil {
		return nil, err
	}
	// These fail only for a key of another length.
	key, _ := hkdf.Key(sha256.New, secret, nil, cookieName, 32)
	block, _ := aes.NewCipher(key)
	return cipher.NewGCMWithRandomNonce(block)
}

// sessionOf returns nil for a visitor who has not signed in. A bearer token stands for a sign-in.
func (s service) sessionOf(r *http.Request) (*session, error) {
	authorization := r.Header.Get("Authorization")
	if reviewer, known := s.identify(authorization); known {
		return &session{Reviewer: reviewer}, nil
	}
	cookie, err := r.Cookie(cookieName)
	if err != nil && authorization != "" {
		return nil, errNoReviewer
	} else if err != nil {
		return nil, nil
	}
	sealer, err := s.sealer(r.Context())
	if err != nil {
		return nil, err
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // A damaged cookie does not open.
	opened, err := sealer.Open(nil, nil, sealed, nil)
	if err != nil || time.Now().Unix() > int64(binary.BigEndian.Uint64(opened)) {
		return nil, nil
	}
	reviewer, known := s.identify("Bearer " + string(opened[8:]))
	formKey := fmt.Sprintf("%x", sha256.Sum256(sealed))
	ended, err := s.desk.Store.Get(r.Context(), signedOut+formKey)
	if err != nil || !known || ended[0] != nil {
		return nil, err
	}
	return &session{reviewer, formKey}, nil
}

// ownPage fits the pages that a sign-in may lead on to.
var ownPage = regexp.MustCompile(`^/holds/[0-9a-f]+$`)

func (s service) signIn(w http.ResponseWriter, r *http.Request) {
	token, next := strings.TrimSpace(r.PostFormValue("token")), r.PostFormValue("next")
	if !ownPage.MatchString(next) {
		next = "/"
	}
	sealer, err := s.sealer(r.Context())
	if _, known := s.identify("Bearer " + token); !known {
		err = errNoReviewer
	}
	if err != nil {
		render(w, view{Next: next}, err)
		return
	}
	end := binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(sessionLasts).Unix()))
	setCookie(w, r, base64.RawURLEncoding.EncodeToString(sealer.Seal(nil, nil, append(end, token...), nil)), int(sessionLasts.Seconds()))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

// signOut also ends the session for any copy of its cookie.
func (s service) signOut(w http.ResponseWriter, r *http.Request, v *view) error {
	setCookie(w, r, "", -1)
	v.redirect = "/"
	shelf := store.Shelf{Kind: "sign_outs", TTL: sessionLasts, Entries: 10_000}
	return s.desk.Store.Put(r.Context(), shelf, store.Entry{Key: signedOut + v.Session.FormKey})
}

// setCookie is lax, so that a link from a chat finds the reviewer signed in. Behind a proxy that ends TLS, only the
// browser's Origin shows that the page is secure.
func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}
