package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/config"
)

// labelled has two models. On every tenth question one of them is always wrong.
func labelled(questions int) string {
	text := "question,model,value,correct,tokens\n"
	for q := range questions {
		text += strings.Repeat(fmt.Sprintf("%d,large,1/2,true,50\n%d,small\x1b,%s,10\n", q, q, map[bool]string{true: "7,false", false: "0.5,true"}[q%10 == 0]), 2)
	}
	return text
}

func TestCalibrateGivesAPolicyThatTheDaemonReads(t *testing.T) {
	plot := filepath.Join(t.TempDir(), "plot.svg")
	args := []string{"calibrate", tempFile(t, "samples.csv.gz", gzipped(t, labelled(100))), "--max-branches", "4", "--value-match", "answer"}
	got := arbiterctl(t, "", append(args, "--workflow", "quiz", "--plot", plot)...)
	got.want(t, exitOK, "Chosen: a lead of 1 within 4 samples", "majority, at most 4", "one sample", "10.0%  2 small\\x1b", "policies were left out")
	_, lines, _ := strings.Cut(got.out, "For the operator's file:")
	for _, text := range []string{lines, strings.Replace(lines, "#   witnesses", "gateway:\n      upstream: http://127.0.0.1:1\n      witnesses", 1)} {
		file, err := config.Parse("pasted", []byte(text))
		if err != nil || file.Workflow("quiz").Policy.GetQuorum().GetLead() != 1 || file.Workflow("quiz").Policy.GetMaxBranches() != 4 {
			t.Errorf("%v in\n%s", err, text)
		}
	}
	if !strings.Contains(readFile(t, plot), "chosen: lead 1, at most 4") {
		t.Error("the plot does not mark the choice")
	}

	var fields map[string]any
	if err := json.Unmarshal([]byte(arbiterctl(t, "", append(args, "-o", "json")...).out), &fields); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"models": "[large small\x1b]", "lead": "1", "max_branches": "4", "commit_share": "1", "wrong_share": "0", "wrong_bound": "0.0", "mean_branches": "3",
	} {
		if !strings.HasPrefix(fmt.Sprint(fields[name]), want) {
			t.Errorf("%s is %v, want %s", name, fields[name], want)
		}
	}
}

func TestCalibrateSaysWhatItLacks(t *testing.T) {
	for _, output := range []string{"text", "json"} {
		got := arbiterctl(t, labelled(20), "calibrate", "-", "--max-branches", "4", "--value-match", "answer", "-o", output)
		got.out = strings.ReplaceAll(got.out, "\n", " ")
		got.want(t, exitNotCertified, "No policy can be certified", "The best bound reached is 14.78%", "about 50 more questions")
		if strings.Contains(got.out, "workflows:") || strings.HasPrefix(got.out, `{"certified":false,"models"`) {
			t.Errorf("a policy that is not certified is offered:\n%s", got.out)
		}
	}
	for flags, want := range map[string]string{
		"":                                 `<stdin>:2: too few samples: model "large" has 2 samples for question "0", and --max-branches 8 among 2 models takes 4; add samples, lower --max-branches or choose with --models from large, small`,
		"--models large,typo":              `not "typo"`,
		"--max-error 5":                    "write 0.05 for 5%",
		"--confidence 90":                  "write 0.9 for 90%",
		"--max-branches 2":                 "from 3",
		"--max-branches 4 --plot plot.bmp": ".svg, .png",
	} {
		arbiterctl(t, labelled(5), append([]string{"calibrate", "-"}, strings.Fields(flags)...)...).want(t, exitBadInput, want)
	}
	arbiterctl(t, "question,model,value,correct\nq,m,,false", "calibrate", "-").want(t, exitBadInput, "every value is blank")
	arbiterctl(t, "", "calibrate", tempFile(t, "s.jsonl", "// a note\n{}")).want(t, exitBadInput, "s.jsonl:1: not valid JSON")
	arbiterctl(t, labelled(5)+"late,large,1,true,1\n", "calibrate", "-", "--max-branches", "3").want(t, exitBadInput, `<stdin>:22: too few samples`, `"late"`)
}
