package client_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type embedded struct{ Inner string }

type document struct {
	embedded
	Text    string
	Pointer *string
	List    []string
	Pair    [2]string
	Map     map[string]any
	Bytes   []byte
}

func documentOf(text string) document {
	return document{embedded{text}, text, &text, []string{text}, [2]string{1: text}, map[string]any{text: []any{text}}, []byte(text)}
}

func TestBytesThatAreNotUTF8PassUnaltered(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\xff", "\xfe", "\xef\xbf", "\uFFFD", `\ufffd`, "/w==", "é", "a"}
	mirror := client.Tool[document, document]{Name: "mirror", Func: func(_ ctx, d document) (document, error) { return d, nil }}
	for range 40 {
		text := ""
		for range 1 + random.IntN(3) {
			text += pieces[random.IntN(len(pieces))]
		}
		var kept document
		keep := client.Effect[document]{Name: "keep", Func: func(_ ctx, d document) error { kept = d; return nil }}
		first := client.Voted(run, textStep{Name: "text", Do: says(text)})
		shared := documentOf(text)
		got, err := client.Voted(run, client.Step[document]{Name: "q", After: after(first), Do: func(ctx ctx, b branch) (document, error) {
			d, _ := mirror.Call(ctx, b, documentOf(first.In(b)))
			keep.Queue(b, d)
			return fresh(b, shared)
		}}).Commit(t.Context())
		want(t, "error", err, nil)
		for what, d := range map[string]document{"the value": got, "the effect's argument": kept, "the branches' own value": shared} {
			wantSame(t, what, d, documentOf(text))
		}
	}
}

func TestValuesThatDifferOnlyInSuchBytesDoNotAgree(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	texts := []string{"\xfe", "\xff", "\uFFFD"}
	_, err := client.Voted(run, client.Step[json.RawMessage]{Name: "raw", Budget: 3, Do: func(_ ctx, b branch) (json.RawMessage, error) {
		return fresh(b, json.RawMessage(`["`+texts[b.Index()]+`"]`))
	}}).Commit(t.Context())
	_ = refusal(t, err, pb.FindingCode_FINDING_CODE_TIE)
	_ = refusal(t, fails(t, client.Voted(run, client.Step[embedded]{Name: "q", Budget: 3, Do: func(_ ctx, b branch) (embedded, error) {
		return fresh(b, embedded{texts[b.Index()]})
	}})), pb.FindingCode_FINDING_CODE_TIE)
}

// sealed encodes itself, so the client cannot reach its string.
type sealed struct{ text string }

func (s sealed) MarshalJSON() ([]byte, error)     { return json.Marshal(s.text) }
func (s *sealed) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.text) }

func TestATypeThatAltersItsOwnBytesHasNoVote(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	step := func(text string) *client.Node[sealed] {
		return client.Voted(run, client.Step[sealed]{Name: "q", Do: func(_ ctx, b branch) (sealed, error) { return fresh(b, sealed{text}) }})
	}
	wantText(t, fails(t, step("\xff")), "changes when it is copied")
	commits(t, step("\uFFFD"), sealed{"\uFFFD"})
}

func TestNumbersHaveOneSpelling(t *testing.T) {
	tool := client.Tool[json.RawMessage, int]{Name: "f"}
	huge := "1e" + strings.Repeat("9", 9)
	for number, spelled := range map[string]string{"4e1": "40", "40.00": "40", "0.25E+1": "2.5", "-0.0": "0", "9007199254740993": "9007199254740993", huge: huge} {
		want(t, number, tool.Key(json.RawMessage(number)), fmt.Sprintf("f(%s)", spelled))
	}
}

func TestACommittedValueHasNoAlias(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	returned := map[string]int{"amount": 9}
	first := client.Voted(run, client.Step[map[string]int]{Name: "first", Rules: unanimous, Do: func(_ ctx, b branch) (map[string]int, error) { return fresh(b, returned) }})
	got, err := first.Commit(t.Context())
	want(t, "error", err, nil)
	got["amount"], returned["amount"] = 900, 901
	commits(t, client.Voted(run, client.Step[int]{Name: "second", After: after(first), Do: func(_ ctx, b branch) (int, error) { return fresh(b, first.In(b)["amount"]) }}), 9)
}

func TestAValueWhoseContentJSONCannotSeeIsRefusedAtAnyDepth(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	type part struct{ text string }
	type message struct {
		Role    string
		Content []part
		At      time.Time
	}
	transcript := func(content ...part) *client.Node[[]message] {
		return client.Voted(run, client.Step[[]message]{Name: "q", Do: func(_ ctx, b branch) ([]message, error) {
			return fresh(b, []message{{"assistant", content, time.Unix(1, 0)}})
		}})
	}
	_, err := transcript(part{"pay 480"}).Commit(t.Context())
	wantErr(t, err, client.ErrEmptyBallot)
	wantText(t, err, "part has no exported fields")
	_, err = transcript(part{}).Commit(t.Context())
	want(t, "error for a part that holds nothing", err, nil)
}
