package protocol_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

func TestARecordingGivesBackAnyPartOfItsStream(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var recording protocol.Recording
		var wire []byte
		for range random.IntN(40) {
			event := protocol.Event{Name: "delta", Data: strings.Repeat(fmt.Sprint(random.Int(), "\n"), 1<<random.IntN(12))}
			recording.Add(event)
			wire = event.AppendTo(wire)
		}
		length := random.IntN(len(wire) + 1)
		recording.Truncate(length)
		from := random.IntN(length + 1)
		var got bytes.Buffer
		if err := recording.Copy(&got, from, len(wire)); err != nil || !bytes.Equal(got.Bytes(), wire[from:length]) {
			t.Fatalf("bytes %d to %d of %d differ (%v)", from, length, len(wire), err)
		}
	}
}

func TestWhatStandsInAStringCostsOnlyItsLength(t *testing.T) {
	inString := []byte(`["` + strings.Repeat(`{\"a\":null},null,{}\\`, 100) + `",{"a": null}]`)
	if extra := protocol.Footprint(inString) - 2*len(inString); extra != 512 {
		t.Errorf("one object costs %d", extra)
	}
	if bare := []byte(`[null, null,{},{}]`); protocol.Footprint(bare) < 4*512 {
		t.Errorf("four elements cost %d", protocol.Footprint(bare))
	}
}

func TestAComplaintSaysWhetherAndWhenToTryAgain(t *testing.T) {
	for _, c := range []struct {
		status       int
		header, body string
		want         protocol.Complaint
	}{
		{429, "Retry-After: 2", `{"error":{"message":"Slow down."}}`, protocol.Complaint{Words: "Slow down.", IsRateLimit: true, RetryAfter: 2 * time.Second}},
		{429, "Retry-After-Ms: 20.5", "", protocol.Complaint{IsRateLimit: true, RetryAfter: 20500 * time.Microsecond}},
		{503, "Retry-After: Mon, 02 Jan 2006 15:04:05 GMT", "<h1>Down</h1>", protocol.Complaint{Words: "<h1>Down</h1>"}},
		{503, "Retry-After: -1", "", protocol.Complaint{}},
		{429, "", `{"error":{"code":"insufficient_quota","message":"Pay."}}`, protocol.Complaint{Words: "Pay.", Lasting: true}},
		{500, "X-Should-Retry: false", "", protocol.Complaint{Lasting: true}},
		{400, "X-Should-Retry: true", "", protocol.Complaint{}},
		{408, "", "", protocol.Complaint{}},
		{404, "", `{"error":"No such model."}`, protocol.Complaint{Words: `{"error":"No such model."}`, Lasting: true}},
		{200, "", `{"type":"error","error":{"type":"rate_limit_error","message":"Slow."}}`, protocol.Complaint{Words: "Slow.", IsRateLimit: true}},
		{200, "", `{"type":"error","error":{"type":"overloaded_error","message":"Full."}}`, protocol.Complaint{Words: "Full."}},
		{200, "", `{"type":"error","code":"insufficient_quota","message":"Pay."}`, protocol.Complaint{Words: "Pay.", Lasting: true}},
		{200, "", `{"response":{"error":{"code":"rate_limit_exceeded","message":"Slow."}}}`, protocol.Complaint{Words: "Slow.", IsRateLimit: true}},
		{200, "", `{"error":{"code":402,"message":"Pay."}}`, protocol.Complaint{Words: "Pay.", Lasting: true}},
		{200, "", `{"error":{"code":"1302","message":"Busy."}}`, protocol.Complaint{Words: "Busy."}},
	} {
		header := http.Header{}
		if name, value, ok := strings.Cut(c.header, ": "); ok {
			header.Set(name, value)
		}
		if got := protocol.ReadComplaint(c.status, header, []byte(c.body)); got != c.want {
			t.Errorf("%d %s: got %+v", c.status, c.header, got)
		}
	}
}
