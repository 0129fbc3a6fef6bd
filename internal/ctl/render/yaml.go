package render

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	keywords  = []string{"null", "true", "false"}
)

// YAMLScalar quotes a name unless YAML reads it as it is. A name may come from a stranger, and must not add settings.
func YAMLScalar(name string) string {
	if plainName.MatchString(name) && !slices.Contains(keywords, strings.ToLower(name)) {
		return name
	}
	return strconv.QuoteToASCII(name)
}
