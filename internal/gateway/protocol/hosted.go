package protocol

import (
	"regexp"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// readingTools fits the types of the providers' own tools that change nothing. A fetch is not among them, because
// loading a link can be an effect, and every sample would load it.
var readingTools = regexp.MustCompile(
	`^(openrouter:)?((web|file|tool|browser|google|x)_search(_preview|_tool_[a-z0-9]+)?|advisor|clock|video_read)(_[0-9_]+)?$`)

// HostedOffer returns the offer of a tool that the provider runs. kind is the tool's type.
func HostedOffer(name, kind string) tools.Offer {
	return tools.Offer{Name: name, Hosted: true, OnlyReads: readingTools.MatchString(kind)}
}
