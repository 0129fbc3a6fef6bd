package protocol

import (
	"errors"
	"strings"
)

// Event is a server-sent event.
type Event struct {
	Name string `json:"name,omitempty"`
	ID   string `json:"id,omitempty"`
	Data string `json:"data"`
	// Opens marks the event with which a stream must start.
	Opens bool `json:"-"`
}

// NamedEvent returns an event whose data repeats its name as the type.
func NamedEvent(name string, data Object) Event {
	data["type"] = name
	return Event{Name: name, Data: string(Encode(data))}
}

// CheckName refuses an event whose name and type differ, as some SDKs go by the one and some by the other.
func (e Event) CheckName(dataType string) error {
	if dataType == "" || e.Name != "" && e.Name != dataType {
		return errors.New("an event has no type, or another type than its name")
	}
	return nil
}

// Edited returns the event with some members of its data changed, as by Edit.
func (e Event) Edited(changes Object) Event {
	e.Data = string(Edit([]byte(e.Data), changes))
	return e
}

// AppendTo appends the event as it goes over the wire. Its name and id were read from one line each.
func (e Event) AppendTo(wire []byte) []byte {
	field := func(name, value string) { wire = append(append(append(wire, name...), value...), '\n') }
	if e.ID != "" {
		field("id: ", e.ID)
	}
	if e.Name != "" {
		field("event: ", e.Name)
	}
	for line := range strings.SplitSeq(e.Data, "\n") {
		field("data: ", line)
	}
	return append(wire, '\n')
}
