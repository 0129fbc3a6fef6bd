package client_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
)

// workload is a loop of plan, two researchers side by side, and act. Each turn rests on the one before,
// through values and through the store. One branch of each vote lies, fails or panics, as the seed says.
type workload struct {
	seed  uint64
	turns int
	// during is called in the midst of each turn, while the stream is open and seats are pending.
	during func(turn int)
}

// expected works out the transcript with no client and no faults.
func (w workload) expected() string {
	var paid []int
	balance := 1
	for turn := range w.turns {
		balance = (balance+turn)*3%1000 + balance%7
		paid = append(paid, balance)
	}
	return fmt.Sprint(paid, paid, " balance=", balance)
}

// play returns a transcript of the values committed, the effects run and the store.
func (w workload) play(t *testing.T, c *client.Client, foldAt int) string {
	store := stored(t, "balance=1")
	run := c.NewRun(client.RunOptions{Store: store})
	defer run.Close()
	run.FoldAt(foldAt)
	random := rand.New(rand.NewPCG(w.seed, 0))

	var values, paid []int
	pay := client.Effect[int]{Name: "pay", Func: func(_ ctx, amount int) error { paid = append(paid, amount); return nil }}
	triple := client.Tool[int, int]{Name: "triple", Memoize: true, Func: func(_ ctx, n int) (int, error) { return 3 * n % 1000, nil }}
	voted := func(name string, shared bool, deps []client.Dependency, do func(ctx ctx, b branch, lie int) (int, error)) *client.Node[int] {
		replicas := []int{1, 3, 3, 5}[random.IntN(4)]
		faulty, fault := random.IntN(replicas), random.IntN(4)
		return client.Voted(run, client.Step[int]{Name: name, After: deps, Replicas: replicas, Shared: shared, Do: func(ctx ctx, b branch) (int, error) {
			b.Sampled(fmt.Sprint(name, b.Index()))
			if b.Index() != faulty {
				return do(ctx, b, 0)
			}
			value, err := do(ctx, b, 5000)
			switch fault {
			case 0:
				return 0, errors.New("rate limit")
			case 1:
				panic("bug")
			}
			return value, err
		}})
	}

	act := client.Given(run, client.Step[int]{Name: "start", Do: func(ctx, branch) (int, error) { return 1, nil }})
	for turn := range w.turns {
		last, during := act, sync.OnceFunc(func() { w.during(turn) })
		plan := client.Given(run, client.Step[int]{Name: "plan", After: after(last), Do: func(_ ctx, b branch) (int, error) { return last.In(b) + turn, nil }})
		left := voted("left", false, after(plan), func(ctx ctx, b branch, lie int) (int, error) {
			during()
			tripled, err := triple.Call(ctx, b, plan.In(b))
			return tripled + lie, err
		})
		right := voted("right", true, after(plan), func(ctx ctx, b branch, lie int) (int, error) {
			balance, err := strconv.Atoi(get(ctx, b, "balance"))
			return balance%7 + lie, err
		})
		act = voted("act", turn%2 == 0, after(left, right), func(ctx ctx, b branch, lie int) (int, error) {
			amount := left.In(b) + right.In(b) + lie
			get(ctx, b, "balance")
			put(ctx, b, "balance", strconv.Itoa(amount))
			pay.Queue(b, amount)
			return amount, nil
		})
		value, err := act.Commit(t.Context())
		if err != nil {
			t.Fatalf("seed %d, turn %d: %v", w.seed, turn, err)
		}
		values = append(values, value)
	}
	return fmt.Sprint(values, paid, " ", contents(t, store))
}
