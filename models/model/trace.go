package model

import (
	"cmp"
	"context"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// describeSpan gives a call's span the attributes of OpenTelemetry's conventions for generative AI. None holds any text of the conversation.
func (m *Model) describeSpan(ctx context.Context, s Settings, resp *ai.ModelResponse) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	prefix, id, _ := strings.Cut(m.Name, "/")
	span.SetAttributes(
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.provider.name", cmp.Or(m.Server.Provider, prefix)),
		attribute.String("gen_ai.request.model", id),
	)
	if s.Temperature != nil {
		span.SetAttributes(attribute.Float64("gen_ai.request.temperature", *s.Temperature))
	}
	if s.TopP != nil {
		span.SetAttributes(attribute.Float64("gen_ai.request.top_p", *s.TopP))
	}
	if s.MaxOutputTokens > 0 {
		span.SetAttributes(attribute.Int("gen_ai.request.max_tokens", s.MaxOutputTokens))
	}
	if resp == nil || resp.Usage == nil {
		return
	}
	span.SetAttributes(
		attribute.StringSlice("gen_ai.response.finish_reasons", []string{string(resp.FinishReason)}),
		attribute.Int("gen_ai.usage.input_tokens", resp.Usage.InputTokens),
		attribute.Int("gen_ai.usage.output_tokens", resp.Usage.OutputTokens),
		attribute.Int("gen_ai.usage.cache_read.input_tokens", resp.Usage.CachedContentTokens),
		attribute.Int("gen_ai.usage.cache_creation.input_tokens", int(resp.Usage.Custom[CacheWriteKey])),
	)
}
