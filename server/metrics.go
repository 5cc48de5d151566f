package server

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/usher/usher/supervisor/turn"
)

type metrics struct {
	handler                 http.Handler
	requests, turns, tokens *prometheus.CounterVec
	calls, unpriced         prometheus.Counter
	cost                    *prometheus.CounterVec
	firstToken, duration    prometheus.Histogram
}

func newMetrics(underWay func() int) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.025, 2, 14)})
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "usher_turns_in_flight", Help: "Turns under way."}, func() float64 { return float64(underWay()) })
	return &metrics{
		handler:    promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:   counter("usher_http_requests_total", "Requests served.", "route", "code"),
		turns:      counter("usher_turns_total", "Turns that have ended or paused.", "agent", "by", "status"),
		tokens:     counter("usher_tokens_total", "Tokens that turns have spent. Cached ones are among the input.", "kind"),
		calls:      counter("usher_model_calls_total", "Model calls that turns have made.").WithLabelValues(),
		cost:       counter("usher_cost_usd_total", "What the turns whose price is known have cost.", "agent"),
		unpriced:   counter("usher_unpriced_turns_total", "Turns whose cost is unknown.").WithLabelValues(),
		firstToken: seconds("usher_first_token_seconds", "From a message to the first text of its answer."),
		duration:   seconds("usher_turn_seconds", "From a message to the end of its turn."),
	}
}

func (m *metrics) serve(c *call) error {
	m.handler.ServeHTTP(c.w, c.Request)
	return nil
}

// observer passes a turn's events to emit, if set, and counts and logs the turn when it is done.
func (h *Handler) observer(c *call, emit func(turn.Event)) func(turn.Event) {
	m := h.metrics
	user := c.caller.User
	return func(e turn.Event) {
		if emit != nil {
			emit(e)
		}
		if e.Kind == turn.Skipped {
			h.config.Log.Warn("knowledge", "agent", e.Agent, "notice", e.Text)
		}
		r := e.Record
		if e.Kind != turn.Done || r.Repeated {
			return
		}
		h.quotas.spend(user, r.Charged)
		m.turns.WithLabelValues(r.Agent(), string(r.Route.By), string(r.Status)).Inc()
		if r.Status != turn.AwaitingApproval { // whose usage goes on being added to
			m.spend(r)
		}
		attributes := []any{"session", r.Session, "turn", r.Turn, "user", user, "agent", r.Agent(), "by", r.Route.By, "status", r.Status, "calls", r.Usage.Calls, "ms", r.TotalMS}
		if r.Status == turn.Failed { // the error's own words may quote the message
			h.config.Log.Warn("turn", append(attributes, slog.String("fault", r.Fault.Message))...)
		} else {
			h.config.Log.Info("turn", attributes...)
		}
	}
}

func (m *metrics) spend(r *turn.Record) {
	m.calls.Add(float64(r.Usage.Calls))
	for kind, n := range map[string]int{"input": r.Usage.InputTokens, "output": r.Usage.OutputTokens, "cached": r.Usage.CachedTokens} {
		m.tokens.WithLabelValues(kind).Add(float64(max(n, 0)))
	}
	if dollars, known := r.Usage.Cost(); known {
		m.cost.WithLabelValues(r.Agent()).Add(max(dollars, 0))
	} else {
		m.unpriced.Inc()
	}
	m.duration.Observe(r.TotalMS / 1000)
	if r.FirstTokenMS > 0 {
		m.firstToken.Observe(r.FirstTokenMS / 1000)
	}
}
