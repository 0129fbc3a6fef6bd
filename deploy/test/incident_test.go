package test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// shop is an agent on the Go client. It reads two tools and votes on what to do. Its stock tool can turn noisy.
type shop struct {
	arbiter *client.Client
	noisy   atomic.Bool
	serial  atomic.Int64
}

func openShop(t *testing.T, p *pod, workflow string) *shop {
	arbiter, err := client.New(p.Addr, client.Options{Workflow: workflow, TLS: p.clientTLS(t), Token: token})
	must(t, err)
	t.Cleanup(func() { arbiter.Close() })
	return &shop{arbiter: arbiter}
}

func (s *shop) serve(ctx context.Context) error {
	getOrder := client.Tool[string, string]{Name: "get_order", Func: func(context.Context, string) (string, error) { return "one lamp", nil }}
	getStock := client.Tool[string, string]{Name: "get_stock", Func: func(context.Context, string) (string, error) {
		if s.noisy.Load() {
			return fmt.Sprint("4 left, as of tick ", s.serial.Add(1)), nil
		}
		return "4 left", nil
	}}
	run := s.arbiter.NewRun(client.RunOptions{})
	defer run.Close()
	plan := client.Given(run, client.Step[string]{Name: "plan", Do: func(context.Context, *client.Branch) (string, error) { return "A-17", nil }})
	_, err := client.Voted(run, client.Step[string]{
		Name: "ship", After: []client.Dependency{plan}, Budget: 6,
		Do: func(ctx context.Context, b *client.Branch) (string, error) {
			item, err := getOrder.Call(ctx, b, plan.In(b))
			if err == nil {
				_, err = getStock.Call(ctx, b, item)
			}
			b.Sampled(fmt.Sprint("reply-", s.serial.Add(1)))
			return "ship it", err
		},
	}).Commit(ctx)
	return err
}

// watch starts a Prometheus with the shipped rules, which it only hurries: alerts wait for a second, and not for minutes.
func watch(t *testing.T, pods ...*pod) prometheus {
	rules := regexp.MustCompile(`for: \d+m`).ReplaceAllString(read(t, rulesFile), "for: 1s")
	config := fmt.Sprintf("global: {scrape_interval: 500ms, evaluation_interval: 500ms}\nrule_files: [%q]\n", write(t, t.TempDir(), "rules.yaml", rules))
	config += "scrape_configs:\n- job_name: arbiterd\n  static_configs:\n"
	for _, p := range pods {
		config += fmt.Sprintf("  - {targets: [%q], labels: {namespace: %s, pod: %s}}\n", p.AdminAddr, namespace, p.name)
	}
	watcher := startPrometheus(t, config)
	watcher.await(t, map[string]float64{"sum(up)": float64(len(pods))})
	return watcher
}

// firstUnder matches a name at the top of one of the lists that arbiterctl top prints.
func firstUnder(list, name string) string { return `(?m)^` + list + `.*\n +\d+ .*\b` + name + `\b` }

func TestFromAnAlertToItsCause(t *testing.T) {
	t.Parallel()
	pods, all := cluster(shortTempDir(t)), rendered(t)
	// One further sample in five is rate-limited.
	var further atomic.Int64
	model := func(r *scriptedmodel.Request) scriptedmodel.Reply {
		if r.Further && further.Add(1)%5 == 0 {
			return scriptedmodel.Reply{Status: 429}
		}
		return refunding(r)
	}
	shared := startPod(t, all["chart-everything"], pods.addPod(t, "shared"), model)
	sidecar := startPod(t, all["sidecar-gateway"], pods.addPod(t, "agent-0"), model)
	nightly := startPod(t, all["sidecar-cronjob"], pods.addPod(t, "nightly"), model)
	watcher := watch(t, shared, sidecar, nightly)

	t.Run("the first escalation of a new workflow", func(t *testing.T) {
		if _, err := try("", sidecar.check(t, "entangled.json")...); err == nil || !strings.Contains(err.Error(), "ESCALATE") {
			t.Fatalf("got %v, want ESCALATE", err)
		}
		fired := watcher.awaitAlert(t, map[string]string{"alertname": "ArbiterEscalations", "workflow": "releases"})
		pods.follow(t, fired, "from-a-volume", firstUnder("Findings", "ENTANGLED"))
	})

	t.Run("a tool turns noisy", func(t *testing.T) {
		for p, getLog := range map[*pod]string{shared: "from-every-replica", sidecar: "from-a-volume", nightly: "from-standard-output"} {
			t.Run(p.name, func(t *testing.T) {
				t.Parallel()
				workflow := "orders-" + p.name
				turnNoisy(t, watcher, openShop(t, p, workflow), workflow)
				fired := watcher.awaitAlert(t, map[string]string{"alertname": "ArbiterContaminationRising", "workflow": workflow})
				pods.follow(t, fired, getLog, firstUnder("Tools", "get_stock"), `HISTORY_DIVERGED(?s:.*)HISTORY_DIVERGED(?s:.*)get_stock`)
			})
		}
	})

	t.Run("the gateway holds turns and a model is rate-limited", func(t *testing.T) {
		for i := range 20 {
			shared.turn(t, namesTheAccount)
			// The same request would get the same hold, with no vote.
			shared.turn(t, fmt.Sprint(namesNoAccount, " This is case ", i))
		}
		fired := watcher.awaitAlert(t, map[string]string{"alertname": "ArbiterGatewayHoldsHigh", "workflow": "refunds"})
		if summary := fired.Annotations["summary"]; !strings.Contains(summary, "refund for unvouched_target") {
			t.Errorf("the summary is %q", summary)
		}
		pods.follow(t, fired, "from-a-volume", firstUnder("Tools", "refund"), "DE-4410")
		pods.tryEveryEntry(t, fired)
		fired = watcher.awaitAlert(t, map[string]string{"alertname": "ArbiterGatewayUpstreamErrors"})
		shared.saveLog(t)
		pods.follow(t, fired, "", "rate_limited")
	})

	t.Run("a mistake in the operator's file", func(t *testing.T) {
		write(t, shared.root, "etc/arbiterd/arbiter.yaml", "workflows:\n  refunds: {flor: {}}\n")
		fired := watcher.awaitAlert(t, map[string]string{"alertname": "ArbiterReloadFailed", "source": "config"})
		shared.saveLog(t)
		pods.follow(t, fired, "", "flor")
	})

	t.Run("a certificate with ten days left", func(t *testing.T) {
		watcher.awaitAlert(t, map[string]string{"alertname": "ArbiterCertificateExpiring", "pod": shared.name})
	})

	t.Run("every panel of the dashboards has data", func(t *testing.T) {
		checkPanels(t, watcher, "(refunds|orders-shared)")
	})
}

// turnNoisy serves healthy orders, which must raise no alert, and then some with a noisy tool.
func turnNoisy(t *testing.T, watcher prometheus, s *shop, workflow string) {
	selector := fmt.Sprintf("{workflow=%q}", workflow)
	must(t, s.serve(t.Context()))
	watcher.await(t, map[string]float64{"sum(arbiter_steps_total" + selector + ")": 1})
	for range 25 {
		must(t, s.serve(t.Context()))
	}
	watcher.await(t, map[string]float64{
		"workflow:arbiter_contaminated_steps:ratio_increase30m" + selector: 0,
		"absent(ALERTS" + selector + ")":                                   1,
	})
	s.noisy.Store(true)
	for range 5 {
		if s.serve(t.Context()) == nil {
			t.Fatal("a vote among branches that saw different stock committed")
		}
	}
}
