package main_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/input/requestfile"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
	"github.com/merge-arbiter/arbiterd/test/everyfield"
)

func TestHTTPServesOneRouteOnItsOwnPort(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP)
	body := asJSON(unanimous())
	if r := post(t, d, body); !bytes.Contains(r.body, []byte(`"decision_id"`)) || r.header.Get("Content-Type") != "application/json" {
		t.Errorf("got %s %s; want JSON with the proto's names", r.header, r.body)
	}
	for what, c := range map[string]struct{ got, want int }{
		"a form":            {post(t, d, body, "Content-Type", "application/x-www-form-urlencoded").code, 415},
		"another charset":   {post(t, d, body, "Content-Type", "application/json; charset=latin1").code, 415},
		"brotli":            {post(t, d, body, "Content-Encoding", "br").code, 415},
		"no body":           {post(t, d, nil).code, 400},
		"GET":               {get(t, d.HTTPAddr, callMethod).code, 405},
		"the stream":        {get(t, d.HTTPAddr, streamMethod).code, 404},
		"metrics on API":    {get(t, d.HTTPAddr, "/metrics").code, 404},
		"API on admin port": {get(t, d.AdminAddr, callMethod).code, 404},
	} {
		if c.got != c.want {
			t.Errorf("%s: status %d; want %d", what, c.got, c.want)
		}
	}
}

func TestHTTPTakesWhatArbiterctlTakesAsJSON(t *testing.T) {
	t.Parallel()
	const typed = `{"Merge-Node": "q",
  "nodes": [{"id": "u", "given": {"value": 1}}, {"id": "q", "dependsOn": "u", "isolation": "Sealed", "max_faults": "0"}],
  "branches": [{"id": 1, "node_id": "q", "value": 42.0, "sample_id": "s", "latency": "900ms", "history": null}]}
`
	bodies := map[string]string{
		"as typed":      typed,
		"from Notepad":  "\uFEFF" + strings.ReplaceAll(typed, "\n", "\r\n"),
		"in UTF-16":     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(typed)),
		"with CRs":      strings.ReplaceAll(typed, "\n", "\r"),
		"with comments": "# a refund\n---\n\n" + typed + "# the end",
		"in a list":     "[" + typed + "]",
	}
	for _, path := range must(filepath.Glob("../../examples/requests/*.json")) {
		bodies[path] = string(must(os.ReadFile(path)))
	}
	for i, line := range slices.Collect(strings.Lines(string(must(os.ReadFile("../../examples/requests/history.jsonl"))))) {
		bodies[fmt.Sprint("history.jsonl:", i+1)] = line
	}

	d, rules := daemontest.Start(t, withHTTP), must(arbiter.New(nil, evidence.DefaultLimits()))
	for name, body := range bodies {
		r, got := post(t, d, []byte(body)), &pb.ArbitrateResponse{}
		if r.code != http.StatusOK {
			t.Errorf("%s: %d %s", name, r.code, r.body)
			continue
		}
		check(t, protojson.Unmarshal(r.body, got))
		got.Decision.DecisionId = ""
		for request, err := range requestfile.Read("request.json", strings.NewReader(body)) {
			check(t, err)
			if want := must(rules.Arbitrate(deadline(t), request.Message)); !proto.Equal(got.Decision, want) {
				t.Errorf("%s: got %v; want %v", name, got.Decision, want)
			}
		}
	}
	wantStatus(t, post(t, d, []byte(typed+typed)).err(), codes.InvalidArgument, "one at a time")
}

func TestTheOpenAPIDescriptionFitsTheDaemon(t *testing.T) {
	t.Parallel()
	api := must(openapi3.NewLoader().LoadFromFile("../../docs/openapi.json"))
	for _, schema := range api.Components.Schemas {
		if len(schema.Value.Properties) > 0 && schema.Value.Properties["@type"] == nil {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	wantFit := func(content openapi3.Content, text []byte) {
		t.Helper()
		var value any
		check(t, json.Unmarshal(text, &value))
		if err := content.Get("application/json").Schema.Value.VisitJSON(value); err != nil {
			t.Errorf("%.500v\nIf the contract has changed, run make generate.", err)
		}
	}
	route, d := api.Paths.Find(callMethod).Post, daemontest.Start(t, withHTTP)
	asDescribed := protojson.MarshalOptions{UseProtoNames: true}
	wantFit(route.RequestBody.Value.Content, must(asDescribed.Marshal(everyfield.Set(&pb.ArbitrateRequest{}, "x"))))
	wantFit(route.Responses.Status(http.StatusOK).Value.Content, must(asDescribed.Marshal(everyfield.Set(&pb.ArbitrateResponse{}, "x"))))
	wantFit(route.Responses.Status(http.StatusOK).Value.Content, post(t, d, asJSON(workedCase("entangled"))).body)
	wantFit(route.Responses.Default().Value.Content, post(t, d, []byte("{}")).body)
}
