package config

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"
)

const (
	// defaultWait is just under the ten minutes after which the providers' SDKs give up on a request.
	defaultWait = 9 * time.Minute
	longestWait = 24 * time.Hour
)

func readWait(v value) time.Duration {
	wait, err := time.ParseDuration(v.text())
	if err != nil || wait <= 0 || wait > longestWait {
		v.fail("%q is not a time such as 90s or 9m, above 0 and at most 24h", v.node.Value)
	}
	return wait
}

// readNotify does not quote the URL, since a webhook's path is often its secret.
func readNotify(v value) *url.URL {
	address, err := url.Parse(v.node.Value)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || address.User != nil {
		v.fail("it must be a URL such as https://chat.example/hooks/abc, with no user or password")
	}
	return address
}

// digestOf takes a value that has been read. If it had no mistake, then no alias in it leads back to itself.
func digestOf(v value) string {
	var parts []string
	switch {
	case v.err() != nil:
	case v.node.Kind == yaml.MappingNode:
		for key, entry := range v.entries() {
			parts = append(parts, key+digestOf(entry))
		}
		slices.Sort(parts)
	case v.node.Kind == yaml.SequenceNode:
		for _, element := range v.list() {
			parts = append(parts, digestOf(element))
		}
	default:
		parts = append(parts, v.node.Value)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", digest[:12])
}
