package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/api"

	"github.com/usher/usher/internal/jsonvalue"
)

// Genkit passes a Go tool's arguments and result through float64s, which turns an ID above 2^53 into another ID.
// This file calls such a tool in ways that do not.

// runTool calls a tool with its arguments, and returns its result, with the numbers of both as they were written.
func runTool(ctx context.Context, tool ai.Tool, input any) (*ai.MultipartToolResponse, error) {
	action, isGenkits := genkitAction(tool)
	if !isGenkits {
		return tool.RunRawMultipart(ctx, input)
	}
	if hasLargeInteger(input) {
		return runTyped(ctx, action, input)
	}
	output, err := action.RunJSON(ctx, json.RawMessage(jsonvalue.String(input)), nil)
	if err != nil {
		return nil, err
	}
	var result ai.MultipartToolResponse
	return &result, jsonvalue.Decode(output, &result)
}

// genkitAction returns the action of a tool that Genkit has made. A host's own type of tool is not looked into, since it may guard its calls.
func genkitAction(tool ai.Tool) (api.Action, bool) {
	tool = unmarked(tool)
	action, isAction := tool.(api.Action)
	kind := reflect.Indirect(reflect.ValueOf(tool)).Type()
	return action, isAction && kind.PkgPath() == reflect.TypeFor[ai.ToolRequest]().PkgPath()
}

// unmarked returns a tool without the marks that this package puts on it.
func unmarked(tool ai.Tool) ai.Tool {
	switch t := tool.(type) {
	case readOnly:
		return unmarked(t.Tool)
	case contained:
		return unmarked(t.Tool)
	case previewed:
		return unmarked(t.Tool)
	}
	return tool
}

// hasLargeInteger reports whether a value has a whole number that a float64 may not hold.
func hasLargeInteger(value any) bool {
	const safeDigits = 15
	switch v := value.(type) {
	case json.Number:
		return len(v) > safeDigits && !strings.ContainsAny(string(v), ".eE")
	case []any:
		return slices.ContainsFunc(v, hasLargeInteger)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), hasLargeInteger)
	}
	return false
}

// runTyped decodes the arguments straight into the tool's own type. The method that takes that type is
// on an action that Genkit keeps private, so it is reached by reflection. Should it move, the call is refused.
func runTyped(ctx context.Context, tool api.Action, input any) (*ai.MultipartToolResponse, error) {
	refusal := errors.New("the arguments have a number that is too large to reach this tool unchanged")
	field := reflect.Indirect(reflect.ValueOf(tool)).FieldByName("action")
	if !field.CanAddr() || field.Kind() != reflect.Interface {
		return nil, refusal
	}
	run := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Elem().MethodByName("Run")
	if !run.IsValid() || run.Type().NumIn() != 3 || run.Type().NumOut() != 2 {
		return nil, refusal
	}
	if err := checkArguments(tool.Desc().InputSchema, input); err != nil {
		return nil, err
	}
	typed := reflect.New(run.Type().In(1))
	if err := jsonvalue.Convert(input, typed.Interface()); err != nil {
		return nil, fmt.Errorf("the arguments do not fit: %w", err)
	}
	returned := run.Call([]reflect.Value{reflect.ValueOf(ctx), typed.Elem(), reflect.Zero(run.Type().In(2))})
	result, _ := reflect.TypeAssert[*ai.MultipartToolResponse](returned[0])
	err, _ := reflect.TypeAssert[error](returned[1])
	return result, err
}
