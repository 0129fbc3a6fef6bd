package requestjson

import (
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/merge-arbiter/arbiterd/internal/input/enum"
)

const durationName = "google.protobuf.Duration"

var truths = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func parseScalar(text string, field protoreflect.FieldDescriptor) (protoreflect.Value, bool) {
	if field.Kind() == protoreflect.StringKind {
		return protoreflect.ValueOfString(text), true
	}
	text = strings.TrimSpace(text)
	switch field.Kind() {
	case protoreflect.BoolKind:
		truth, ok := truths[strings.ToLower(text)]
		return protoreflect.ValueOfBool(truth), ok
	case protoreflect.Uint32Kind:
		number, ok := parseWhole(text)
		return protoreflect.ValueOfUint32(uint32(number)), ok && number <= math.MaxUint32
	case protoreflect.Uint64Kind:
		number, ok := parseWhole(text)
		return protoreflect.ValueOfUint64(number), ok
	case protoreflect.EnumKind:
		values := field.Enum().Values()
		for i := range values.Len() {
			if enum.Spells(text, values.Get(i)) {
				return protoreflect.ValueOfEnum(values.Get(i).Number()), true
			}
		}
		number, ok := parseWhole(text)
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(number)), ok && number <= math.MaxInt32
	case protoreflect.MessageKind:
		duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		message := durationpb.New(duration)
		if err != nil { // protobuf's durations may be longer than Go's
			err = protojson.Unmarshal([]byte(strconv.Quote(text)), message)
		}
		return protoreflect.ValueOfMessage(message.ProtoReflect()), err == nil
	}
	return protoreflect.Value{}, false
}

// parseWhole reads 010 as ten, and 3.0 and 1e3 as protobuf JSON does.
func parseWhole(text string) (uint64, bool) {
	if number, err := strconv.ParseUint(text, 10, 64); err == nil {
		return number, true
	}
	var number wrapperspb.UInt64Value
	err := protojson.Unmarshal([]byte(text), &number)
	return number.GetValue(), err == nil
}

func expectation(field protoreflect.FieldDescriptor) string {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return "true or false"
	case protoreflect.Uint32Kind:
		return "a whole number from 0 to 4294967295"
	case protoreflect.Uint64Kind:
		return "a whole number from 0 to 18446744073709551615"
	case protoreflect.EnumKind:
		var names []string
		for i := 1; i < field.Enum().Values().Len(); i++ {
			names = append(names, enum.ShortName(field.Enum().Values().Get(i)))
		}
		return "one of " + strings.Join(names, ", ")
	case protoreflect.MessageKind:
		return "a duration with its unit, such as 1.5s or 900ms"
	}
	return "text (put quotes around any that holds brackets or a colon)"
}
