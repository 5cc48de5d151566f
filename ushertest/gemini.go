package ushertest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// gemini is the Gemini API.
type gemini struct{}

// foreignSignature is what Gemini takes in place of a signature, on a call that another model made.
const foreignSignature = "skip_thought_signature_validator"

type geminiContent struct {
	Role  string
	Parts []struct {
		Text             string
		Thought          bool
		ThoughtSignature []byte
		InlineData       *struct {
			MIMEType string
			Data     []byte
		}
		FunctionCall *struct {
			ID, Name string
			Args     json.RawMessage
		}
		FunctionResponse *struct {
			ID, Name string
			Response struct{ Content string }
		}
	}
}

func (gemini) parse(body []byte) (incoming, error) {
	var in struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct {
			FunctionDeclarations []struct {
				Name, Description                string
				Parameters, ParametersJSONSchema json.RawMessage
			}
		}
	}
	err := json.Unmarshal(body, &in)
	r := incoming{toolsJSON: toJSON(in.Tools)}
	for _, t := range in.Tools {
		for _, f := range t.FunctionDeclarations {
			r.Tools = append(r.Tools, f.Name)
			if bytes.Contains(f.Parameters, []byte(`"$ref"`)) {
				err = errors.New("parameters holds only a part of JSON Schema, and parametersJsonSchema all of it")
			}
		}
	}
	for _, p := range in.SystemInstruction.Parts {
		r.Messages = append(r.Messages, Message{Role: "system", Text: p.Text})
	}
	for _, c := range in.Contents {
		if len(c.Parts) == 0 {
			return r, errors.New("contents.parts must not be empty")
		}
		r.addContent(c)
	}
	return r, err
}

func (r *incoming) addContent(c geminiContent) {
	message := Message{Role: strings.Replace(c.Role, "model", "assistant", 1)}
	for _, p := range c.Parts {
		switch call := p.FunctionCall; {
		case call != nil:
			message.Calls = append(message.Calls, Call{cmp.Or(call.ID, call.Name), call.Name, string(object(string(call.Args))), string(p.ThoughtSignature)})
		case p.FunctionResponse != nil:
			result := p.FunctionResponse
			r.Messages = append(r.Messages, Message{Role: "tool", Text: result.Response.Content, CallID: cmp.Or(result.ID, result.Name)})
		case p.InlineData != nil && c.Parts[0].FunctionResponse != nil:
			result := &r.Messages[len(r.Messages)-1]
			result.Images = append(result.Images, typed(p.InlineData.MIMEType, p.InlineData.Data))
		case p.InlineData != nil:
			message.Images = append(message.Images, typed(p.InlineData.MIMEType, p.InlineData.Data))
		case !p.Thought:
			message.Text += p.Text
		}
	}
	if c.Parts[0].FunctionResponse == nil {
		r.Messages = append(r.Messages, message)
	}
}

func (gemini) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	send(w, `{"error": {"code": %v, "message": %v, "status": "INVALID_ARGUMENT"}}`, status, message)
}

func (gemini) overflow(tokens, window int) string {
	return fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, window)
}

func (gemini) refusal(parameter, value string) string {
	name := parameter[strings.LastIndexByte(parameter, '.')+1:]
	switch name {
	case "thinkingLevel":
		return strings.ReplaceAll("Thinking level "+value+" is not supported for this model.", "  ", " ")
	case "thinkingBudget":
		return "Budget " + value + " is invalid. This model only works in thinking mode."
	}
	return name + " is not supported for this model."
}

func (gemini) caching() caching { return byPrefix }

// checkSignature wants a reasoning model's first call signed, if only with the placeholder.
func (gemini) checkSignature(c signedCall) error {
	if c.issued.signature == "" && c.Signature == foreignSignature {
		return nil
	}
	if c.thinks && c.first && c.Signature == "" {
		return fmt.Errorf("the call of %s is missing a thought_signature", c.Name)
	}
	return c.comesBack()
}

func (gemini) stream(w http.ResponseWriter, r outgoing) {
	var events []json.RawMessage
	event := func(format string, values ...any) {
		if r.whole {
			events = append(events, written(format, values...))
		} else {
			send(w, "data: %v\r\n\r\n", written(format, values...))
		}
	}
	part := func(format string, values ...any) {
		event(`{"candidates": [{"content": {"role": "model", "parts": [%v]}}]}`, written(format, values...))
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_ = http.NewResponseController(w).Flush() // the caller may have hung up
	if r.Reasoning != "" {
		part(`{"text": %v, "thought": true}`, r.Reasoning)
	}
	for piece := range r.text {
		part(`{"text": %v}`, piece)
	}
	if !r.pause() {
		return
	}
	for _, c := range r.Calls {
		part(`{"functionCall": {"id": %v, "name": %v, "args": %v}, "thoughtSignature": %v}`, c.ID, c.Name, object(c.Arguments), []byte(c.Signature))
	}
	usage := written(`{"promptTokenCount": %v, "cachedContentTokenCount": %v, "candidatesTokenCount": 7}`, r.tokens, r.cached)
	event(`{"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": %v}], "usageMetadata": %v}`, finish(r.Reply, "STOP", "MAX_TOKENS"), usage)
	if r.whole {
		send(w, "%v", events)
	}
}
