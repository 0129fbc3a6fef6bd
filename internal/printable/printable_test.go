package printable

import (
	"encoding/json"
	"testing"
)

func TestTextSpellsOutControls(t *testing.T) {
	got := Text("é 日本\x1b[2J\u009b\r\n\u202e\x9b")
	if want := `é 日本\x1b[2J\u009b\r\n\u202e` + "\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClipCountsCharacters(t *testing.T) {
	for text, want := range map[string]string{"日本語です": "日本語…", "日本語で": "日本語で", "": ""} {
		if got := Clip(text, 4); got != want {
			t.Errorf("Clip(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestJSONKeepsTheMeaning(t *testing.T) {
	const text = "é\x7f\u009b\u202e\U000e0041"
	got := JSON([]byte(`"` + text + `"`))
	if want := `"é\u007f\u009b\u202e\udb40\udc41"`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var back string
	if err := json.Unmarshal(got, &back); err != nil || back != text {
		t.Errorf("decoded to %q, %v", back, err)
	}
}

func TestCharactersThatDrawNothingAreSpelledOutThoughUnicodeCallsThemGraphic(t *testing.T) {
	const text, want = "a\u3164\u034f\ufe0f", `a\u3164\u034f\ufe0f`
	if got, inJSON := Text(text), string(JSON([]byte(text))); got != want || inJSON != want {
		t.Errorf("got %s and %s, want %s", got, inJSON, want)
	}
}
