package secrets

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Tokens is the set of bearer tokens in a file.
type Tokens struct{ reloading[digests] }

// digests are looked up in place of the tokens, so that timing tells nothing about a token.
type digests map[[sha256.Size]byte]bool

// LoadTokens reads one token a line, and passes over blank lines and those that start with #.
func LoadTokens(path string) (*Tokens, error) {
	t := &Tokens{}
	t.paths = []string{path}
	t.parse = func(contents [][]byte) (*digests, error) { return parseTokens(path, string(contents[0])) }
	_, err := t.Reload()
	return t, err
}

func parseTokens(path, text string) (*digests, error) {
	set := digests{}
	for i, line := range strings.Split(text, "\n") {
		token := strings.TrimSpace(line)
		if token == "" || token[0] == '#' {
			continue
		}
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("%s:%d: a token is printable ASCII without spaces, one a line, in a UTF-8 file", path, i+1)
		}
		set[sha256.Sum256([]byte(token))] = true
	}
	if len(set) == 0 {
		return nil, fmt.Errorf("%s: holds no token", path)
	}
	return &set, nil
}

// Accepts reports whether an Authorization header bears one of the tokens.
func (t *Tokens) Accepts(authorization string) bool {
	scheme, token, _ := strings.Cut(authorization, " ")
	return strings.EqualFold(scheme, "Bearer") && (*t.current.Load())[sha256.Sum256([]byte(strings.TrimSpace(token)))]
}
