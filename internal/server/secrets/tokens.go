package secrets

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/config/reload"
)

// Tokens is the set of bearer tokens in a file.
type Tokens struct{ *reload.Files[grants] }

// Grant is what the file says about a token.
type Grant struct {
	Name      string   // for the logs; may be empty
	Workflows []string // nil for all
}

// Allows reports whether the token may use a workflow.
func (g Grant) Allows(workflow string) bool {
	return g.Workflows == nil || slices.Contains(g.Workflows, workflow)
}

// grants is keyed by digests in place of the tokens, so that timing tells nothing about a token.
type grants map[[sha256.Size]byte]Grant

// LoadTokens reads lines of the form "TOKEN [name=NAME] [workflows=A,B]". It passes over blank lines and those that start with #.
func LoadTokens(path string) (*Tokens, error) {
	file, err := reload.LoadOne(path, func(text []byte) (*grants, error) { return parseTokens(path, string(text)) })
	return &Tokens{file}, err
}

// parseTokens quotes nothing in its errors, as any word of a mistyped line may be a token.
func parseTokens(path, text string) (*grants, error) {
	set := grants{}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if err := set.add(words[0], words[1:]); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	if len(set) == 0 {
		return nil, fmt.Errorf("%s: holds no token", path)
	}
	return &set, nil
}

var errLayout = errors.New("write one token a line, and after it at most name=NAME and workflows=A,B, with no spaces inside them")

func (set grants) add(token string, options []string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("a token is printable ASCII without spaces, one a line, in a UTF-8 file")
	}
	// Options that were wrapped onto a line of their own must not become a token, and leave the real one unlimited.
	if key, value, _ := strings.Cut(strings.ToLower(token), "="); value != "" && (key == "name" || key == "workflows") {
		return errLayout
	}
	grant, err := parseGrant(options)
	if err != nil {
		return err
	}
	digest := sha256.Sum256([]byte(token))
	if earlier, listed := set[digest]; listed && (earlier.Name != grant.Name || !slices.Equal(earlier.Workflows, grant.Workflows)) {
		return errors.New("an earlier line gives this token another name or other workflows")
	}
	set[digest] = grant
	return nil
}

func parseGrant(options []string) (grant Grant, err error) {
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		switch workflows := strings.Split(value, ","); {
		case strings.EqualFold(key, "name") && grant.Name == "" && value != "":
			grant.Name = value
		case strings.EqualFold(key, "workflows") && grant.Workflows == nil && !slices.Contains(workflows, ""):
			grant.Workflows = workflows
		default:
			return grant, errLayout
		}
	}
	return grant, nil
}

// Grant looks up the token that an Authorization header bears.
func (t *Tokens) Grant(authorization string) (grant Grant, known bool) {
	scheme, token, _ := strings.Cut(authorization, " ")
	grant, known = (*t.Current())[sha256.Sum256([]byte(strings.TrimSpace(token)))]
	return grant, known && strings.EqualFold(scheme, "Bearer")
}

// Overlaps reports whether a token is in both sets.
func (t *Tokens) Overlaps(other *Tokens) bool {
	for digest := range *t.Current() {
		if _, shared := (*other.Current())[digest]; shared {
			return true
		}
	}
	return false
}
