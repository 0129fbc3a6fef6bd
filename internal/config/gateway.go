package config

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// OnHold says what an agent gets for a turn that does not commit.
type OnHold string

// The ways of holding.
const (
	Error  OnHold = "error"
	Wait   OnHold = "wait"
	Ask    OnHold = "ask"
	Shadow OnHold = "shadow"
)

// Gateway is a workflow's gateway settings.
type Gateway struct {
	Upstream  *url.URL // set by Resolve
	OnHold    OnHold
	Witnesses []*Witness
	Tools     *tools.Settings
	// Live sends a stream's text at once, and UseProxy sends the calls to models through the environment's proxy.
	Live, UseProxy bool
	Wait           time.Duration
	Notify         *url.URL // nil for none
	// Digest changes with any of the workflow's settings, but not with the file's layout or comments.
	Digest string

	upstream placed
}

// Witness is a model that the further samples of a turn are drawn from.
type Witness struct {
	Model string // empty for the model that the agent named
	// Resolve sets these two. Upstream is nil for the workflow's own, and Key is empty if the file names none.
	Upstream *url.URL
	Key      string

	upstream, keyVariable placed
}

// IsKeyedApart reports whether the witness is called without the caller's key. Nil stands for the agent's own call.
func (w *Witness) IsKeyedApart() bool { return w != nil && (w.Upstream != nil || w.Key != "") }

// placed is a text that is checked later, and its place in the file.
type placed struct {
	text, field string
	line        int
}

func place(v value) placed { return placed{v.text(), v.path, v.line} }

func (p placed) mistake(cause string) error {
	return &textfile.Error{Line: p.line, Field: p.field, Cause: cause}
}

// pathSegment fits the names that can stand in a URL as they are.
var pathSegment = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.~:@-]*$`)

func readGateway(workflow string, v value) *Gateway {
	gateway := &Gateway{OnHold: Error, Wait: defaultWait}
	listed := map[string]tools.Tool{}
	var roles []tools.Role
	v.fields(fields{
		"upstream": func(v value) { gateway.upstream = place(v) },
		"on_hold": func(v value) {
			gateway.OnHold = OnHold(v.oneOf(string(Error), string(Wait), string(Ask), string(Shadow)))
		},
		"wait":      func(v value) { gateway.Wait = readWait(v) },
		"notify":    func(v value) { gateway.Notify = readNotify(v) },
		"live":      func(v value) { gateway.Live = v.flag() },
		"use_proxy": func(v value) { gateway.UseProxy = v.flag() },
		"witnesses": func(v value) {
			for _, witness := range v.list() {
				gateway.Witnesses = append(gateway.Witnesses, readWitness(witness))
			}
		},
		"vouching_roles": func(v value) {
			roles = []tools.Role{}
			for _, role := range v.list() {
				name := role.oneOf("system", "developer", "user")
				roles = append(roles, tools.Role(strings.Replace(name, "developer", "system", 1)))
			}
		},
		"tools": func(v value) {
			for name, tool := range v.entries() {
				listed[name] = readTool(name, tool)
			}
		},
	})
	if gateway.upstream.text == "" {
		v.fail(`it needs an "upstream": the base URL that the agent had`)
	}
	if !pathSegment.MatchString(workflow) {
		v.fail("the workflow's name is part of a URL, so it can have only letters, digits and _ . - ~ : @")
	}
	gateway.Tools = tools.NewSettings(listed, roles)
	return gateway
}

func readWitness(v value) *Witness {
	witness := &Witness{}
	v.fields(fields{
		"model":       func(v value) { witness.Model = v.text() },
		"upstream":    func(v value) { witness.upstream = place(v) },
		"api_key_env": func(v value) { witness.keyVariable = place(v) },
	})
	return witness
}

// Resolve checks the upstreams, and reads the witnesses' keys from the environment.
func (f *File) Resolve(getenv func(string) string) error {
	for _, name := range slices.Sorted(maps.Keys(f.Workflows)) {
		if gateway := f.Workflows[name].Gateway; gateway != nil {
			if err := gateway.resolve(getenv); err != nil {
				return textfile.In(f.path, err)
			}
		}
	}
	return nil
}

func (g *Gateway) resolve(getenv func(string) string) (err error) {
	if g.Upstream, err = baseURL(g.upstream); err != nil {
		return err
	}
	for _, witness := range g.Witnesses {
		upstream, err := baseURL(cmp.Or(witness.upstream, g.upstream))
		if err != nil {
			return err
		}
		if *upstream != *g.Upstream {
			witness.Upstream = upstream
		}
		if variable := witness.keyVariable; variable.text != "" {
			witness.Key = strings.TrimSpace(getenv(variable.text))
			if witness.Key == "" || !httpguts.ValidHeaderFieldValue(witness.Key) {
				// The text is not quoted, since a common slip is to write the key itself here.
				return variable.mistake("it must name an environment variable that holds the key, on one line")
			}
		}
	}
	return nil
}

func baseURL(upstream placed) (*url.URL, error) {
	base, err := url.Parse(upstream.text)
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return nil, upstream.mistake("it must be a URL such as https://api.openai.com/v1")
	case base.User != nil || base.Fragment != "":
		return nil, upstream.mistake("the URL can have no user, password or #fragment")
	}
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), ""
	return base, nil
}
