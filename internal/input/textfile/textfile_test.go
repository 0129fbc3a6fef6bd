package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEveryWayOfSavingGivesOneText(t *testing.T) {
	for saved, want := range map[string]string{
		"":                             "",
		"a":                            "a",
		"\ufeffé\r\n\r\nb\r\n":         "é\n\nb\n",
		"a\r\rb\r":                     "a\n\nb\n",
		"\xff\xfea\x00\r\x00\n\x00":    "a\n",
		"\xfe\xff\x00a\x00\r\x00b":     "a\nb",
		"\ufeffcaf\xe9":                "caf\xe9",
		strings.Repeat("ab\r\n", 9000): strings.Repeat("ab\n", 9000),
	} {
		whole, err := Decode([]byte(saved))
		streamed, streamErr := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(saved))))
		if err != nil || streamErr != nil || string(whole) != want || string(streamed) != want {
			t.Errorf("%.20q: got %.20q (%v) and %.20q (%v), want %.20q", saved, whole, err, streamed, streamErr, want)
		}
	}
}

func TestALongLineIsNamedAndPassed(t *testing.T) {
	lines := NewLines(strings.NewReader("a\r"+strings.Repeat("x", 2<<20)+"\r\ufeffb"), 1<<20)
	for _, want := range []string{"a\n", "f:2: the line is over the limit of 1 MiB", "b", "EOF"} {
		line, err := lines.Next()
		if err != nil {
			line = []byte(In("f", err).Error())
		}
		if string(line) != want {
			t.Errorf("got %.50q, want %q", line, want)
		}
	}
}

func TestAFailedReadYieldsNoPartOfALine(t *testing.T) {
	var got []string
	var last error
	for line, err := range NewLines(io.MultiReader(strings.NewReader("\n one \n\ntw"), iotest.ErrReader(io.ErrClosedPipe)), 100).Filled() {
		got, last = append(got, string(line)), err
	}
	if strings.Join(got, "|") != "one|" || !errors.Is(last, io.ErrClosedPipe) {
		t.Errorf("got %q, then %v", got, last)
	}
}

func TestGunzip(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte("text")); err != nil || packer.Close() != nil {
		t.Fatal("could not pack the text")
	}
	for saved, want := range map[string]string{packed.String(): "text", "text": "text", "": ""} {
		input, err := Gunzip(strings.NewReader(saved))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(input); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}
