package responses

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

// End settles which calls the reply makes, and records all that was withheld.
func (s *stream) End() error {
	if s.final == nil {
		return protocol.ErrEndedEarly
	}
	// Some servers give their items only as events, and some only in the final response.
	if len(s.final.Output) > 0 {
		if err := s.takeFinalCalls(); err != nil {
			return err
		}
	} else {
		mend := newMender()
		s.final.Output = []item{}
		for _, it := range s.items {
			if !it.isDone && len(it.pieces) > 0 { // No event gave the call whole.
				it.Arguments, it.Input = protocol.Encode(string(it.pieces)), protocol.Arguments(it.pieces)
			}
			it.raw = mend(it.item, it.raw)
			s.final.Output = append(s.final.Output, *it.item)
		}
	}
	s.reply.Words = protocol.Words{}
	s.final.addTo(s.reply)

	var events []protocol.Event
	for _, w := range s.withheld {
		if w.call == nil {
			events = append(events, w.event)
		} else {
			events = append(events, w.call.events()...)
		}
	}
	for i, event := range append(events, s.last) {
		if len(events) > 0 {
			event = event.Edited(protocol.Object{"sequence_number": s.sequence + 1 + i})
		}
		s.reply.Recording.Add(event)
	}
	return nil
}

// callsOf returns the places of the calls among items.
func callsOf(items []item) (places []int) {
	for i := range items {
		if items[i].mayBeCall() {
			places = append(places, i)
		}
	}
	return places
}

func sameCall(a, b *item) bool {
	one, other := a.call(), b.call()
	return a.Type == b.Type && one.Name == other.Name && one.Namespace == other.Namespace &&
		protocol.SameArguments(protocol.Arguments(one.Arguments).OrNone(), protocol.Arguments(other.Arguments).OrNone())
}

// takeFinalCalls makes the final response's calls those of the events too. No finished item may contradict them.
func (s *stream) takeFinalCalls() error {
	streamed := slices.DeleteFunc(slices.Clone(s.items), func(it *streamedItem) bool { return !it.mayBeCall() })
	places := callsOf(s.final.Output)
	if len(streamed) > len(places) {
		return errTwoStories
	} else if len(places) == 0 {
		return nil
	}
	output := regularOutput(s.rawFinal, s.final.Output)
	s.last = s.last.Edited(protocol.Object{"response": protocol.Edit(s.rawFinal, protocol.Object{"output": output})})
	for i, place := range places {
		if i == len(streamed) {
			streamed = append(streamed, &streamedItem{place: len(s.items)})
			s.items, s.withheld = append(s.items, streamed[i]), append(s.withheld, withheld{call: streamed[i]})
		}
		it, final := streamed[i], &s.final.Output[place]
		if it.isDone && !sameCall(it.item, final) {
			return errTwoStories
		}
		it.item, it.raw = final, output[place]
	}
	return nil
}

// piecedMembers has, for each kind of call that comes in pieces, the member that they add up to and their events' name.
var piecedMembers = map[string]struct{ member, event string }{
	"function_call":    {"arguments", "response.function_call_arguments"},
	"custom_tool_call": {"input", "response.custom_tool_call_input"},
}

func (it *item) text() string {
	if it.Type == "custom_tool_call" {
		return string(it.Input)
	}
	return protocol.ArgumentsOf(it.Arguments).OrNone()
}

// events returns the events of a call, which all tell one story.
func (it *streamedItem) events() []protocol.Event {
	about := func(name string, raw jsontext.Value) protocol.Event {
		return protocol.NamedEvent("response.output_item."+name, protocol.Object{"output_index": it.place, "item": raw})
	}
	pieced, ok := piecedMembers[it.Type]
	if !ok {
		return []protocol.Event{about("added", it.raw), about("done", it.raw)}
	}
	id, text := it.ID, it.text()
	return []protocol.Event{
		about("added", protocol.Edit(it.raw, protocol.Object{pieced.member: "", "status": "in_progress"})),
		protocol.NamedEvent(pieced.event+".delta", protocol.Object{"item_id": id, "output_index": it.place, "delta": text}),
		protocol.NamedEvent(pieced.event+".done", protocol.Object{"item_id": id, "output_index": it.place, "name": it.Name, pieced.member: text}),
		about("done", it.raw),
	}
}
