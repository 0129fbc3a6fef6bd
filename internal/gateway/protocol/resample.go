package protocol

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// KeyHeaders are those in which providers, and the proxies before them, take a caller's key.
var KeyHeaders = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Ocp-Apim-Subscription-Key"}

var (
	// protocolHeaders are all that a witness with a key or an upstream of its own gets. Any other could hold the caller's key.
	protocolHeaders = []string{"Accept", "Content-Type", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta"}
	// identityHeaders would make a server give further samples the first one's id, or the first one itself.
	identityHeaders = []string{"X-Request-Id", "Idempotency-Key", "X-Idempotency-Key"}
	// modelInPath fits the paths by which Azure and servers like it choose the model, whatever the body says.
	modelInPath = regexp.MustCompile(`(/(?:deployments|engines)/)[^/]+(/)`)
)

// Call is a request to a model.
type Call struct {
	Path   string
	Header http.Header
	Body   Body
}

// Witness says how the call for a further sample differs from the agent's own.
type Witness struct {
	// Model and Key are empty where the agent's own stand.
	Model, Key string
	// KeyedApart is true if it must not get the caller's key.
	KeyedApart bool
	// MayWin is true if the agent may get its reply, and can reach what the provider stores of it.
	MayWin bool
}

// Resample rewrites the agent's call into one for a further sample.
func Resample(speaking Protocol, call Call, witness Witness) Call {
	header := http.Header{}
	for name, values := range call.Header {
		if !slices.Contains(identityHeaders, name) && (!witness.KeyedApart || slices.Contains(protocolHeaders, name)) {
			header[name] = values
		}
	}
	header.Set("Cache-Control", "no-cache")
	switch {
	case witness.Key == "":
	case strings.Contains(call.Path, "/openai/deployments/") || strings.HasSuffix(call.Path, "/openai/responses"):
		header.Set("Api-Key", witness.Key) // Azure takes no key as a bearer token there.
	default:
		speaking.Authorize(header, witness.Key)
	}

	path, body := call.Path, speaking.Further(withoutGreed(call.Body), witness)
	if witness.KeyedApart {
		body = body.Without("api_key") // LiteLLM takes a caller's key there.
	}
	if witness.Model != "" {
		path = modelInPath.ReplaceAllString(path, "${1}"+strings.ReplaceAll(witness.Model, "$", "$$")+"${2}")
		path = strings.Replace(path, "/models/"+body.Text("model")+"/", "/models/"+witness.Model+"/", 1)
		body = body.With("model", witness.Model)
	}
	return Call{path, header, body}
}

// greedyBelow is the temperature, and the top_p, below which samples hardly differ.
const greedyBelow = 0.1

// withoutGreed undoes the settings that would make every sample a copy of the first, or give it the first one's id.
func withoutGreed(body Body) Body {
	// A server's default may be greedy too. 1 is the one temperature that every model takes.
	for _, name := range []string{"temperature", "top_p"} {
		if value, ok := body.Number(name); ok && value < greedyBelow {
			body = body.With(name, 1)
		}
	}
	if value, _ := body.Number("top_k"); value == 1 {
		body = body.Without("top_k")
	}
	if body.Get("do_sample").Kind() == 'f' {
		body = body.With("do_sample", true)
	}
	return body.Without("seed", "random_seed", "request_id")
}
