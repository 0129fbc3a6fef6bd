package gateway

import (
	"sync"

	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// noteOffers reports, once for each tool, where the settings and the tools that the agent offers do not fit.
func (t *turn) noteOffers() {
	for _, offer := range t.asked.Offers {
		if offer.OnlyReads || !t.noteTool(offer.Name) {
			continue
		}
		if missing := t.workflow.Tools.MissingTargets(offer); len(missing) > 0 {
			t.log(zap.WarnLevel, "a tool has no argument that its targets name, so that target is not checked",
				zap.String("tool", printable.Clip(offer.Name, nameWidth)), zap.Strings("targets", missing))
		}
	}
}

// noteTool reports whether a tool is new to these settings, and logs it if they do not list it.
func (t *turn) noteTool(name string) bool {
	name = printable.Clip(name, 4*nameWidth)
	if !t.notices.first(t.workflow.Tools, name) {
		return false
	}
	if _, entry := t.workflow.Tools.Lookup(name); entry == "" {
		t.log(zap.WarnLevel, "a tool is not listed, so it is an effect and all its arguments are voted on",
			zap.String("tool", printable.Clip(name, nameWidth)))
	}
	return true
}

// maxNotices bounds what callers can make the gateway remember. Past it, it forgets them all.
const maxNotices = 10_000

// notices remembers the tools that the log has spoken of. A reload brings new settings, and so a new start.
type notices struct {
	mu   sync.Mutex
	seen map[notice]bool
}

type notice struct {
	settings *tools.Settings
	tool     string
}

func (n *notices) first(settings *tools.Settings, tool string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.seen[notice{settings, tool}] {
		return false
	}
	if n.seen == nil || len(n.seen) == maxNotices {
		n.seen = map[notice]bool{}
	}
	n.seen[notice{settings, tool}] = true
	return true
}
