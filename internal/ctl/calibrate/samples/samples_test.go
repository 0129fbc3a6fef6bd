package samples

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryFormGivesTheSameSamples(t *testing.T) {
	want := []Sample{{"7", "m", "1.50", true, 12, 0}, {"7", "m", "", false, 0, 0}}
	const objects = `{"question":7,"model":"m","value":1.50,"correct":true,"tokens":12,"other":[]}` + "%\n\n" +
		`{"Question":"7","model":"m","value":null,"correct":"False","tokens":null}`
	for _, text := range []string{
		strings.Replace(objects, "%", "", 1),
		"[" + strings.Replace(objects, "%", ",", 1) + "]",
		"question,model,value,correct,tokens\n7,m,1.50,true,12\n7,m,,false,\n",
		"\ufeff\r\nTokens; Correct ;Model;Question;Value;\r\n12.0;TRUE;m;7;\"1.50\";\r\n;;;;\r\n;0;m ;7;\r\n",
		"\tquestion\tmodel\tvalue\tcorrect\ttokens\r0\t7\tm\t1.50\t1\t12\r1\t7\tm\t\tFalse",
	} {
		got, err := Read("f", strings.NewReader(text))
		for i := range got {
			got[i].Line = 0
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestANameIsOneHoweverItsAccentsAreStored(t *testing.T) {
	got, err := Read("f", strings.NewReader("question,model,value,correct\ncaf\u00e9,m,1,true\ncafe\u0301,m,1,true"))
	if err != nil || got[0].Question != got[1].Question {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	const header, good = "question,model,value,correct,tokens\n\n", `{"question":"q","model":"m","value":"1","correct":true}` + "\n"
	for text, want := range map[string]string{
		"":                                       "f: there is no sample",
		header:                                   "f: there is no sample",
		"question,model,value\nq,m,1":            "f:1: correct: this column is missing",
		"question,model,value,correct,Value":     "f:1: value: the header has this column twice",
		header + "q,m,1,maybe":                   `f:3: correct: "maybe" is not true or false`,
		header + "q,m,1":                         "f:3: correct: missing",
		header + "q,,1,true":                     "f:3: model: missing",
		header + "q,m,1,000,true,5":              "f:3: the row has 6 cells",
		header + "q,m,1,true,1.234":              `f:3: tokens: "1.234" is not a whole number`,
		header + "q,m,1,true,NaN":                `f:3: tokens: "NaN"`,
		header + "q,m,caf\xe9,true":              "f:3: value: the text is not valid Unicode",
		header + "q,m,\"1,true\nq,m,1,true":      "f:3: not valid CSV",
		good + `{"question":"q","model":"m"}`:    "f:2: value: missing",
		good + `{"question":"q",` + "\n":         "f:2: not valid JSON",
		good + "7":                               "f:2: expected an object",
		good + `{"model":"a","Model":"b"}`:       "f:2: model: it is given twice",
		strings.Replace(good, "true", "0.5", 1):  `f:1: correct: "0.5" is not true or false`,
		strings.Replace(good, "true", "null", 1): "f:1: correct: missing",
	} {
		if _, err := Read("f", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
