// Package printable keeps users' text from driving a terminal.
package printable

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text spells out whatever is not a visible character or a space, line breaks included, as Go would.
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		if !IsInvisible(r) {
			out.WriteRune(r)
			continue
		}
		quoted := strconv.QuoteRuneToASCII(r)
		out.WriteString(quoted[1 : len(quoted)-1])
	}
	return out.String()
}

// Clip shortens text to at most width characters, and marks the cut.
func Clip(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	return fmt.Sprintf("%.*s…", width-1, text)
}

// escapeBytes is the length of an escape such as \u009b.
const escapeBytes = 6

// JSON escapes the invisible characters that JSON lets a string hold raw, such as the one-character CSI and the
// bidirectional overrides. The meaning is unchanged. Like append, it works in the array that it is given if that has room.
func JSON(encoded []byte) []byte {
	growth := 0
	for rest := encoded; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if rest = rest[size:]; isInvisible(r) {
			growth += escapeBytes*utf16.RuneLen(r) - size
		}
	}
	if growth == 0 {
		return encoded
	}
	// The text moves to the array's end, so that writing from the start never overtakes reading.
	out := slices.Grow(encoded, growth)[:0]
	rest := out[growth : growth+len(encoded)]
	copy(rest, encoded)
	for len(rest) > 0 {
		r, size := utf8.DecodeRune(rest)
		if isInvisible(r) {
			for _, unit := range utf16.AppendRune(nil, r) {
				out = hex.AppendEncode(append(out, `\u`...), []byte{byte(unit >> 8), byte(unit)})
			}
		} else {
			out = append(out, rest[:size]...)
		}
		rest = rest[size:]
	}
	return out
}

// JSONSize returns at least the length of text inside a JSON string that has passed through JSON.
func JSONSize(text string) int {
	size := 0
	for _, r := range text {
		switch {
		case r == '"', r == '\\', r == '\n', r == '\r', r == '\t':
			size += 2
		case r < ' ', isInvisible(r):
			size += escapeBytes * utf16.RuneLen(r)
		default:
			size += utf8.RuneLen(r)
		}
	}
	return size
}

// IsInvisible reports whether a character is neither visible nor a space. Unicode calls some such characters graphic.
func IsInvisible(r rune) bool {
	return !unicode.IsGraphic(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// isInvisible leaves out the control characters that JSON escapes by itself.
func isInvisible(r rune) bool { return r >= unicode.MaxASCII && IsInvisible(r) }
