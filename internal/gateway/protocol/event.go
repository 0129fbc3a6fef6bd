package protocol

import (
	"fmt"
)

// Event is a server-sent event.
type Event struct{ Name, ID, Data string }

// NamedEvent returns an event whose data repeats its name as the type.
func NamedEvent(name string, data Object) Event {
	data["type"] = name
	return Event{Name: name, Data: string(Encode(data))}
}

// CheckName refuses an event whose name and type differ, as some SDKs go by the one and some by the other.
func (e Event) CheckName(dataType string) error {
	if dataType == "" || e.Name != "" && e.Name != dataType {
		return fmt.Errorf("the event %.40q has the type %.40q", e.Name, dataType)
	}
	return nil
}
