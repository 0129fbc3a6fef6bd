package values

import (
	"regexp"
	"strings"
	"unicode"
)

// LooseFinder finds the places that a model could read as a value, however they are spaced, escaped or disguised.
// So it can say where a value has appeared, and never what vouches for it. The zero value looks for none.
type LooseFinder struct {
	// Both go by a hash of letters. A collision can only add a place.
	keys     map[uint64][]string
	openings map[uint64]bool
}

func extend(hash uint64, letters ...byte) uint64 {
	const prime = 1099511628211
	for _, letter := range letters {
		hash = (hash ^ uint64(letter)) * prime
	}
	return hash
}

// Add takes one of a value's keys. It leaves out one that is longer than any that a person would type.
func (f *LooseFinder) Add(key string) {
	const longest = 2048
	if len(key) > longest {
		return
	}
	if f.keys == nil {
		f.keys, f.openings = map[uint64][]string{}, map[uint64]bool{}
	}
	spellings := []string{key}
	if isAccount(key) { // Its country's letters may run on from a label, as in IBANDE89.
		spellings = append(spellings, strings.TrimLeftFunc(key, unicode.IsLetter))
	} else if atInWords := strings.ReplaceAll(key, "@", " at "); atInWords != key {
		spellings = append(spellings, atInWords, strings.ReplaceAll(atInWords, ".", " dot "))
	}
	for _, spelling := range spellings {
		var hash uint64
		for _, letter := range Letters(spelling) {
			hash = extend(hash, letter)
			f.openings[hash] = true
		}
		f.keys[hash] = append(f.keys[hash], key)
	}
}

// Find reports the places. It gives up on a text that almost spells a value over and over, and then returns false.
func (f *LooseFinder) Find(text string, found func(key string, start, end int)) (complete bool) {
	// Each of these has spelled the opening of a value so far.
	type attempt struct {
		hash           uint64
		start, letters int
	}
	var open []attempt
	steps := 64*len(text) + longestPhrase
	for word := range Words(text) {
		going := open[:0]
		for _, a := range append(open, attempt{start: word.Start}) {
			if a.hash, a.letters = extend(a.hash, word.Letters...), a.letters+len(word.Letters); !f.openings[a.hash] {
				continue
			}
			if going, steps = append(going, a), steps-len(word.Letters)-len(f.keys[a.hash]); steps < 0 {
				return false
			}
			for _, key := range f.keys[a.hash] {
				if !isChance(a.letters, text[a.start:word.End]) && !isPiece(key, text[:a.start], text[word.End:]) {
					found(key, a.start, word.End)
				}
			}
		}
		open = going
	}
	return true
}

// isChance is true of a short value that nothing disguises, whose letters stand in a row in most tables and dates.
func isChance(letters int, spelling string) bool {
	isShort := letters < 4 || letters < 7 && !strings.ContainsFunc(spelling, unicode.IsLetter)
	return isShort && !strings.Contains(spelling, "&#") && !strings.ContainsFunc(spelling, func(r rune) bool { return unicode.Is(unicode.Cf, r) })
}

// isPiece is true of a place within another name, address, link or path, such as notes.txt in old/notes.txt. No account
// stands within another value by chance, and nor does an address between slashes.
func isPiece(key, before, after string) bool {
	joiners := ".-_+'@/"
	if strings.Contains(key, "@") {
		joiners = ".-_+'"
	}
	hasStart := isAlphanumeric(last(strings.TrimRight(before, joiners))) && !endsInEscape.MatchString(tail(before))
	return (hasStart || isAlphanumeric(first(strings.TrimLeft(after, joiners)))) && !isAccount(key)
}

var endsInEscape = regexp.MustCompile(`(\\[nrt]|\\u\w{4}|%\w\w)\W*$`)
