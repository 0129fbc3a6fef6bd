package arbiter_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func wantRefusal(t *testing.T, err error, field, cause string) (tooLarge bool) {
	t.Helper()
	refusal, ok := errors.AsType[*evidence.Error](err)
	if !ok || refusal.Field != field || !strings.Contains(refusal.Cause, cause) {
		t.Fatalf("got %v; want a refusal of %q that says %q", err, field, cause)
	}
	return refusal.TooLarge
}

func TestInvalidEvidence(t *testing.T) {
	const graph = `merge_node:"b" nodes{id:"a"} nodes{id:"b" depends_on:"a"} `
	const drafts = `merge_node:"v" nodes{id:"d" draft:true} nodes{id:"v" depends_on:"d"} branches{id:"d1" node_id:"d"} `
	branch := func(fields string) string { return graph + `branches{id:"x" node_id:"b" ` + fields + `}` }
	node := func(fields string) string { return graph + `nodes{id:"c" ` + fields + `}` }
	id, key := `"`+strings.Repeat("i", 257)+`"`, `"`+strings.Repeat("k", 4097)+`"`

	for _, c := range []struct{ request, field, cause string }{
		{``, "merge_node", "is empty"},
		{`merge_node:"z"`, "merge_node", `no node has the id "z"`},
		{graph + `nodes{}`, "nodes[2].id", "is empty"},
		{graph + `branches{node_id:"a"}`, "branches[0].id", "is empty"},
		{graph + `branches{id:"x"}`, "branches[0].node_id", "is empty"},
		{graph + `branches{id:"x" node_id:"z"}`, "branches[0].node_id", "no node"},
		{node(`depends_on:["a","z"]`), "nodes[2].depends_on[1]", "no node"},
		{node(`depends_on:""`), "nodes[2].depends_on[0]", "is empty"},
		{node(`cross_check_of:"z"`), "nodes[2].cross_check_of", "no node"},
		{graph + `checkpoints{parent_hash:"p"}`, "checkpoints[0].hash", "is empty"},

		{node(`isolation:9`), "nodes[2].isolation", "not a known Isolation"},
		{node(`history_rule:9`), "nodes[2].history_rule", "not a known"},
		{node(`value_match:-1`), "nodes[2].value_match", "not a known"},
		{branch(`status:9`), "branches[0].status", "not a known"},
		{graph + `policy{history_rule:9}`, "policy.history_rule", "not a known"},
		{graph + `policy{value_match:9}`, "policy.value_match", "not a known"},
		{graph + `policy{enforce:FINDING_CODE_TIE}`, "policy.enforce[0]", "not an optional check"},
		{graph + `policy{enforce:99}`, "policy.enforce[0]", "not an optional check"},

		{drafts + `branches{id:"x" node_id:"v" inputs{node_id:"d" branch_id:"z"}}`, "branches[1].inputs[0].branch_id", `"d" has no branch with the id "z"`},
		{drafts + `branches{id:"x" node_id:"v" inputs{node_id:"d" branch_id:"x"}}`, "branches[1].inputs[0].branch_id", "has no branch"},
		{drafts + `nodes{id:"g" depends_on:"d" given{inputs{node_id:"d" branch_id:"z"}}}`, "nodes[2].given.inputs[0].branch_id", "has no branch"},
		{drafts + `branches{id:"d2" node_id:"d"} branches{id:"x" node_id:"v" inputs{node_id:"d" branch_id:"d1"} inputs{node_id:"d" branch_id:"d2"}}`,
			"branches[2].inputs[1]", "second, different input"},
		{branch(`inputs{node_id:"a" branch_id:"y"}`) + `branches{id:"y" node_id:"a"}`, "branches[0].inputs[0].branch_id", "not a draft"},
		{drafts + `nodes{id:"s" depends_on:"d" summary{value:"1" inputs{node_id:"d" branch_id:"d1"}}}`, "nodes[2].summary.inputs[0].node_id", "names no input"},
		{node(`draft:true summary{value:"1"}`), "nodes[2].draft", "cannot be given or summarized"},
		{node(`draft:true given{}`), "nodes[2].draft", "cannot be given or summarized"},
		{node(`draft:true cross_check_of:"b"`), "nodes[2].cross_check_of", "takes no vote"},
		{drafts + `nodes{id:"c" cross_check_of:"d"}`, "nodes[2].cross_check_of", "is a draft"},

		{graph + `nodes{id:"a" launched:1}`, "nodes[2].id", "two different nodes"},
		{node(`given{value:"1"}`) + `nodes{id:"c" given{value:"2"}}`, "nodes[3].id", "two different nodes"},
		{branch(``) + `branches{id:"x" node_id:"b" sample_id:"s"}`, "branches[1].id", "two different branches"},
		{graph + `checkpoints{hash:"h"} checkpoints{hash:"h" parent_hash:"p"}`, "checkpoints[1].hash", "two checkpoints"},

		{node(`depends_on:"c"`), "nodes[2].depends_on", "cycle"},
		{node(`depends_on:"d"`) + `nodes{id:"e" depends_on:"c"} nodes{id:"d" depends_on:"e"}`, "nodes[4].depends_on", `"d" waits for "e" waits for "c" waits for "d"`},
		{node(`cross_check_of:"c"`), "nodes[2].cross_check_of", "cycle"},
		{node(`depends_on:"b" cross_check_of:"a"`), "nodes[2].cross_check_of", "cycle"},
		{graph + `checkpoints{hash:"h" parent_hash:"h"}`, "checkpoints[0].parent_hash", "cycle"},
		{graph + `checkpoints{hash:"h" parent_hash:"p"} checkpoints{hash:"p" parent_hash:"h"}`, "checkpoints[1].parent_hash", "cycle"},

		{branch(`inputs{node_id:"b"}`), "branches[0].inputs[0].node_id", "not a direct dependency"},
		{node(`depends_on:"b" given{inputs{node_id:"a"}}`), "nodes[2].given.inputs[0].node_id", "not a direct dependency"},
		{branch(`inputs{node_id:"a" value:"1"} inputs{node_id:"a" value:"2"}`), "branches[0].inputs[1]", "different input"},

		{node(`given{}`) + `branches{id:"x" node_id:"c"}`, "branches[0].node_id", "has no branches"},
		{node(`launched:1 summary{value:"v"}`), "nodes[2].launched", "has no branches"},
		{node(`summary{value:" "}`), "nodes[2].summary.value", "is blank"},
		{node(`cross_check_of:"a" given{}`), "nodes[2].cross_check_of", "cannot be a cross-check"},
		{node(`given{}`) + `nodes{id:"d" cross_check_of:"c"}`, "nodes[3].cross_check_of", "is given"},
		{node(`cross_check_of:"a" value_match:VALUE_MATCH_TEXT`), "nodes[2].value_match", "the checked node"},
		{node(`summary{value:"v" replicas:2 support:3}`), "nodes[2].summary.support", "more than"},
		{node(`quorum{of:3}`), "nodes[2].quorum.seats", "is 0"},
		{node(`quorum{seats:4 of:3}`), "nodes[2].quorum.seats", "more than"},

		{node(`required_observations:""`), "nodes[2].required_observations[0]", "is empty"},
		{branch(`history{observations{digest:"d"}}`), "branches[0].history.observations[0].key", "is empty"},
		{branch(`history{observations{key:"k" unused:true} observations{key:"k"}}`), "branches[0].history.observations[1].digest", "is empty"},
		{branch(`ledger{reads{prefix:true} reads{}}`), "branches[0].ledger.reads[1].key", "is empty"},
		{branch(`ledger{writes{}}`), "branches[0].ledger.writes[0].key", "is empty"},
		{graph + `baselines{sequence:1}`, "baselines[0].key", "is empty"},
		{graph + `baselines{key:"k"}`, "baselines[0].sequence", "is missing"},
		{branch(`latency{nanos:-1}`), "branches[0].latency", "is negative"},
		{branch(`latency{nanos:2000000000}`), "branches[0].latency", "range"},

		{graph + `workflow:` + id, "workflow", "the limit is 256"},
		{graph + `nodes{id:` + id + `}`, "nodes[2].id", "the limit is 256"},
		{branch(`sample_id:` + id), "branches[0].sample_id", "the limit is 256"},
		{branch(`parent_state_hash:` + id), "branches[0].parent_state_hash", "the limit is 256"},
		{branch(`fault_domain:` + id), "branches[0].fault_domain", "the limit is 256"},
		{branch(`history{observations{key:"k" digest:` + id + `}}`), "branches[0].history.observations[0].digest", "the limit is 256"},
		{branch(`ledger{reads{key:` + key + `}}`), "branches[0].ledger.reads[0].key", "the limit is 4096"},
		{graph + `policy{max_faults:1001}`, "policy.max_faults", "the limit is 1000"},
		{graph + `policy{max_branches:4097}`, "policy.max_branches", "the limit is 4096"},
		{node(`max_faults:4294967295`), "nodes[2].max_faults", "the limit is 1000"},
		{node(`launched:4097`), "nodes[2].launched", "the limit is 4096"},
		{node(`quorum{seats:1 of:4097}`), "nodes[2].quorum.of", "the limit is 4096"},
		{node(`summary{value:"v" replicas:4097}`), "nodes[2].summary.replicas", "the limit is 4096"},
	} {
		t.Run(c.field, func(t *testing.T) {
			_, err := defaultArbiter(t).Arbitrate(context.Background(), parse[pb.ArbitrateRequest](t, c.request))
			if wantRefusal(t, err, c.field, c.cause) {
				t.Error("only a size in bytes is too large")
			}
		})
	}
}

func TestUnknownFieldsAreRefusedEverywhere(t *testing.T) {
	req := parse[pb.ArbitrateRequest](t, `merge_node:"a" policy{} checkpoints{hash:"h"} baselines{key:"k" sequence:1}
		nodes{id:"g" given{}} nodes{id:"s" summary{value:"v"}} nodes{id:"a" depends_on:"g" quorum{seats:1}}
		branches{id:"x" node_id:"a" inputs{node_id:"g"} latency{} history{observations{key:"k" digest:"d"}} ledger{reads{key:"k"} writes{key:"k"}}}`)
	decide(t, req)
	messages := 0
	err := protorange.Range(req.ProtoReflect(), func(path protopath.Values) error {
		if m, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			messages++
			m.SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
			_, err := defaultArbiter(t).Arbitrate(context.Background(), req)
			wantRefusal(t, err, strings.TrimPrefix(path.Path[1:].String(), "."), "no field number 99")
			m.SetUnknown(nil)
		}
		return nil
	})
	if err != nil || messages != 18 {
		t.Errorf("tried %d messages: %v", messages, err)
	}
}

func TestResending(t *testing.T) {
	const first = `policy{max_faults:0} workflow:"w"
		nodes{id:"a" launched:3 isolation:ISOLATION_PRIVATE_STATE first_sequence:5} nodes{id:"root" given{value:"1"}}
		nodes{id:"g" depends_on:"a" given{value:"1"}} nodes{id:"s" summary{value:"1" replicas:1 support:1}} nodes{id:"b" depends_on:["a","s"]}
		branches{id:"bare" node_id:"b" value:"v" inputs{node_id:"a" value:"1"}}
		branches{id:"full" node_id:"b" sample_id:"s" parent_state_hash:"p" history{} ledger{} latency{seconds:1}}`
	bare := func(fields string) string {
		return `branches{id:"bare" node_id:"b" value:"v" inputs{node_id:"a" value:"1"} ` + fields + `}`
	}
	full := func(old, replacement string) string {
		return strings.Replace(`branches{id:"full" node_id:"b" sample_id:"s" parent_state_hash:"p" history{} ledger{} latency{seconds:1}}`, old, replacement, 1)
	}
	for _, c := range []struct{ second, refused string }{
		{first, ""},
		{`nodes{id:"a" launched:4 isolation:ISOLATION_PRIVATE_STATE first_sequence:5}`, ""},
		{`nodes{id:"b" depends_on:["s","a"] isolation:ISOLATION_SEALED first_sequence:1}`, ""},
		{`nodes{id:"s" summary{value:"2" replicas:3 support:2}}`, ""},
		{`nodes{id:"g" depends_on:"a" given{value:"2"}}`, ""},
		{bare(`status:BRANCH_STATUS_VOTED sample_id:"s" parent_state_hash:"p" history{} ledger{} latency{} inputs{node_id:"s"}`), ""},

		{`policy{max_faults:1}`, "policy"},
		{`workflow:"other"`, "workflow"},
		{`decide:["a","z"]`, "decide[1]"},
		{`discard:"z"`, "discard[0]"},
		{`nodes{id:"a" launched:2 isolation:ISOLATION_PRIVATE_STATE first_sequence:5}`, "nodes[0].launched"},
		{`nodes{id:"a" launched:3 isolation:ISOLATION_SEALED first_sequence:5}`, "nodes[0].isolation"},
		{`nodes{id:"a" launched:3 isolation:ISOLATION_PRIVATE_STATE}`, "nodes[0].first_sequence"},
		{`nodes{id:"b" depends_on:"a"}`, "nodes[0].depends_on"},
		{`nodes{id:"b" depends_on:["a","s"] quorum{seats:1}}`, "nodes[0].quorum"},
		{`nodes{id:"b" depends_on:["a","s"] max_faults:0}`, "nodes[0].max_faults"},
		{`nodes{id:"b" depends_on:["a","s"] summary{value:"v"}}`, "nodes[0].summary"},
		{`nodes{id:"root" given{value:"2"}}`, "nodes[0].given"},
		{`nodes{id:"check" depends_on:"b" cross_check_of:"a"}`, "nodes[0].cross_check_of"},
		{bare(`status:BRANCH_STATUS_FAILED`), "branches[0].status"},
		{bare(`status:BRANCH_STATUS_DISCARDED`), "branches[0].status"},
		{bare(`fault_domain:"d"`), "branches[0].fault_domain"},
		{bare(``) + bare(`sample_id:"s"`), "branches[1].id"},
		{`branches{id:"bare" node_id:"b" value:"v"}`, "branches[0].inputs"},
		{full(`node_id:"b"`, `node_id:"a"`), "branches[0].node_id"},
		{full(`node_id:"b"`, `node_id:"b" value:"v"`), "branches[0].value"},
		{full(`sample_id:"s"`, ``), "branches[0].sample_id"},
		{full(`"p"`, `"q"`), "branches[0].parent_state_hash"},
		{full(`history{}`, `history{observations{key:"k" digest:"d"}}`), "branches[0].history"},
		{full(`ledger{}`, `ledger{writes{key:"k"}}`), "branches[0].ledger"},
		{full(`ledger{}`, ``), "branches[0].ledger"},
		{full(`seconds:1`, `seconds:2`), "branches[0].latency"},
	} {
		t.Run(c.refused, func(t *testing.T) {
			session := defaultArbiter(t).NewSession()
			apply(t, session, parse[pb.ArbitrateStreamRequest](t, first))
			second := parse[pb.ArbitrateStreamRequest](t, c.second)
			if c.refused == "" {
				apply(t, session, second)
				return
			}
			_, err := session.Apply(context.Background(), second)
			wantRefusal(t, err, c.refused, "")
			if _, again := session.Apply(context.Background(), &pb.ArbitrateStreamRequest{Decide: []string{"a"}}); !errors.Is(again, err) {
				t.Errorf("the stream went on after invalid evidence: %v", again)
			}
		})
	}
}

func TestResendingDoesNotUndoADiscard(t *testing.T) {
	session := defaultArbiter(t).NewSession()
	apply(t, session, parse[pb.ArbitrateStreamRequest](t, `nodes{id:"a"} branches{id:"x" node_id:"a" value:"v"} discard:"x"`))
	for _, status := range []string{"VOTED", "DISCARDED", "VOTED"} {
		again := parse[pb.ArbitrateStreamRequest](t, `decide:"a" branches{id:"x" node_id:"a" value:"v" ledger{} status:BRANCH_STATUS_`+status+`}`)
		if count := apply(t, session, again)[0].Count; count.Replicas != 0 {
			t.Fatalf("sent again as %s, it has a seat: %v", status, count)
		}
	}
}

func TestLimitsHoldAcrossAStream(t *testing.T) {
	limits := evidence.DefaultLimits()
	limits.Nodes, limits.Branches, limits.BranchesPerNode, limits.Elements = 2, 3, 2, 12
	limits.EvidenceBytes, limits.MessageBytes = 1000, 200
	small, err := arbiter.New(nil, limits)
	if err != nil {
		t.Fatal(err)
	}
	first := parse[pb.ArbitrateStreamRequest](t, `nodes{id:"a"} nodes{id:"b" max_faults:0 isolation:ISOLATION_SEALED} branches{id:"1" node_id:"a"}
		branches{id:"2" node_id:"a" ledger{writes{key:"kkkk" sequence:1} writes{key:"kkkk" sequence:2} writes{key:"kkkk" sequence:3} writes{key:"kkkk" sequence:4}}}`)
	for _, c := range []struct {
		second, field, cause string
		tooLarge             bool
	}{
		{`nodes{id:"c"}`, "nodes[0]", "limit of 2 nodes", false},
		{`nodes{id:"a"} nodes{id:"a"} nodes{id:"a"}`, "nodes", "the limit is 2", false},
		{`branches{id:"3" node_id:"a"}`, "branches[0].node_id", "2 branches for one node", false},
		{`branches{id:"3" node_id:"b"} branches{id:"4" node_id:"b"}`, "branches[1]", "limit of 3 branches", false},
		{`branches{id:"3" node_id:"b" ledger{` + strings.Repeat(`reads{key:"k"}`, 9) + `}}`, "branches[0]", "the limit is 12", false},
		{`branches{id:"3" node_id:"b" value:"` + strings.Repeat("v", 1000) + `"}`, "branches[0]", "limit of 1000 bytes", true},
		{`branches{id:"3" node_id:"b" ledger{reads{key:"k" prefix:true} reads{key:"kk" prefix:true} reads{key:"kkk" prefix:true} reads{key:"kkkk" prefix:true}}}`,
			"", "limit of 1000 bytes", true},
		{`branches{id:"3" node_id:"b" value:"` + strings.Repeat("v", 200) + `" sample_id:"s"} decide:"b"`, "", "the response would be larger", true},
	} {
		session := small.NewSession()
		for range 10 {
			apply(t, session, proto.CloneOf(first)) // repeats take no room
		}
		_, err := session.Apply(context.Background(), parse[pb.ArbitrateStreamRequest](t, c.second))
		if wantRefusal(t, err, c.field, c.cause) != c.tooLarge {
			t.Errorf("%v: want TooLarge = %v", err, c.tooLarge)
		}
	}
}
