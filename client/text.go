package client

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/merge-arbiter/arbiterd/internal/sample"
)

func digest(parts ...string) string { return sample.Digest(parts...) }

// fits reports whether a string field of limit bytes can hold the text.
func fits(text string, limit int) bool { return len(text) <= limit && utf8.ValidString(text) }

// fit returns text as it is if it fits, else its digest.
func fit(text string, limit int) string {
	if !fits(text, limit) {
		return digest(text)
	}
	return text
}

func checkText(field, text string, limit int) error {
	if text == "" || !fits(text, limit) {
		return fmt.Errorf("%s must be 1 to %d bytes of UTF-8", field, limit)
	}
	return nil
}

// excerpt fits a text that is only read by people to a string field of limit bytes.
func excerpt(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
