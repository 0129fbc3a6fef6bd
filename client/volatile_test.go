package client_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestADivergedVoteNamesTheFieldThatWouldMendIt(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	type object = map[string]any
	for name, call := range map[string]func() (args, reply any){
		"in a reply":     func() (any, any) { return 1, object{"total": 4, "at": rand.Text()} },
		"in a list":      func() (any, any) { return 1, object{"rows": []object{{"total": 4, "at": rand.Text()}}} },
		"in JSON text":   func() (any, any) { return 1, fmt.Sprintf(`{"total": 4, "at": %q}`, rand.Text()) },
		"in a wrapper":   func() (any, any) { return 1, []object{{"text": fmt.Sprintf(`{"at": %q}`, rand.Text())}} },
		"in an argument": func() (any, any) { return object{"order": 1, "at": rand.Text()}, 4 },
	} {
		t.Run(name, func(t *testing.T) {
			looking := func(volatile ...string) *client.Node[string] {
				return client.Voted(run, textStep{Name: "q", Do: func(c ctx, b branch) (string, error) {
					args, reply := call()
					_, _ = client.Tool[any, any]{Name: "look", Volatile: volatile, Func: func(ctx, any) (any, error) { return reply, nil }}.Call(c, b, args)
					return fresh(b, "a")
				}})
			}
			unmasked := looking()
			wantText(t, fails(t, unmasked), `tool "look" differ only in ["at"]`)
			want(t, "branches", unmasked.Usage().Branches, 6)
			commits(t, looking("at"), "a")
		})
	}
}

func TestNoFieldIsNamedForRepliesThatDifferAsAWhole(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	look := client.Tool[int, string]{Name: "look", Func: func(ctx, int) (string, error) { return rand.Text(), nil }}
	err := fails(t, client.Voted(run, textStep{Name: "q", Do: func(ctx ctx, b branch) (string, error) {
		_, _ = look.Call(ctx, b, 1)
		return fresh(b, "a")
	}}))
	_ = refusal(t, err, pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED)
	want(t, "it advises Volatile", strings.Contains(err.Error(), "Volatile"), false)
}
