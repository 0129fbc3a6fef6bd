package tools

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

// Condition is an operator's test of a call's arguments, in CEL. It is safe for concurrent use.
type Condition struct {
	text    string
	program cel.Program
}

// conditionCost is the most work that a condition may take, in CEL's units: about one for each operation, or for each
// ten characters that it reads.
const conditionCost = 1_000_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ASTValidators(cel.ValidateRegexLiterals()))
})

// NewCondition compiles a condition.
func NewCondition(text string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(text)
	if issues.Err() != nil {
		mistake := issues.Errors()[0]
		return nil, fmt.Errorf("at character %d: %s", max(mistake.Location.Column(), 0)+1, mistake.Message)
	}
	if result := tree.OutputType(); result != cel.BoolType && result != cel.DynType {
		return nil, fmt.Errorf("it gives a %s, and must give true or false", result)
	}
	program, err := env.Program(tree, cel.CostLimit(conditionCost))
	return &Condition{text, program}, err
}

// errUnanswered stands for all of CEL's errors, whose own words can quote an argument.
var errUnanswered = errors.New("an argument that it reads is missing, repeated or of another type, or it took too much work")

func (c *Condition) isTrue(arguments map[string]any) (bool, error) {
	if c == nil {
		return false, nil
	}
	input, isClear := celValue(arguments)
	result, _, err := c.program.Eval(map[string]any{"args": input})
	if err != nil || !isClear || result.Type() != cel.BoolType {
		return false, errUnanswered
	}
	return result.Value() == true, nil
}

// celValue copies decoded JSON, with its numbers as CEL has them. isClear is false if two keys differ only in letter
// case, since some tools would then read one where the condition has read the other.
func celValue(value any) (converted any, isClear bool) {
	isClear = true
	convert := func(value any) any {
		converted, ok := celValue(value)
		isClear = isClear && ok
		return converted
	}
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = convert(element)
		}
		return list, isClear
	case map[string]any:
		object, folded := map[string]any{}, map[string]bool{}
		for name, member := range value {
			object[name], folded[strings.ToLower(strings.ToUpper(name))] = convert(member), true
		}
		return object, isClear && len(folded) == len(object)
	case jsontext.Value:
		// As in JSON, every number is a double. But a long id would lose its last digits.
		if whole, err := strconv.ParseInt(string(value), 10, 64); err == nil && max(whole, -whole) >= 1<<53 {
			return whole, true
		}
		number, _ := strconv.ParseFloat(string(value), 64) // One that is too large is infinite.
		return number, true
	}
	return value, true
}

// readsOnly reports whether ReadIf makes a read of a call. If it cannot tell, the call is an effect, and is held.
func (t Tool) readsOnly(call Call) bool {
	arguments, err := decodeArguments(call)
	if err != nil {
		return false
	}
	isRead, _ := t.ReadIf.isTrue(arguments)
	return isRead
}

// objection says why a condition holds an effect call. It is empty if none does.
func (t Tool) objection(entry string, arguments map[string]any) string {
	if _, err := t.ReadIf.isTrue(arguments); err != nil {
		return fmt.Sprintf("the read_if of %s, `%s`, could not be evaluated: %v", entry, t.ReadIf.text, err)
	}
	switch holds, err := t.HoldIf.isTrue(arguments); {
	case err != nil:
		return fmt.Sprintf("the hold_if of %s, `%s`, could not be evaluated: %v", entry, t.HoldIf.text, err)
	case holds:
		return fmt.Sprintf("the hold_if of %s, `%s`, is true of the call", entry, t.HoldIf.text)
	}
	return ""
}

func (t Tool) allows(place []string, value values.Value) bool {
	for name, patterns := range t.Allow {
		for _, pattern := range patterns {
			if (name == AnyField || mayName(name, place)) && pattern.Matches(value) {
				return true
			}
		}
	}
	return false
}
