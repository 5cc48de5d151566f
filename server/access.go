package server

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"
	"github.com/usher/usher/tools/clock"

	"github.com/usher/usher/supervisor/turn"
)

// Anonymous is the user that requests are from until a token exists.
const Anonymous = "anonymous"

// access says who may use a route.
type access int

const (
	anyone access = iota
	users
	operators
)

var errNoToken = refuse(status.Unauthenticated, "a valid bearer token is needed").with(http.StatusUnauthorized, "invalid_api_key")

// admit makes every check that needs no body.
func (h *Handler) admit(c *call, needed access) (err error) {
	if !h.fromOwnOrListedPage(c) {
		return refuse(status.PermissionDenied, "this origin is not listed")
	}
	if needed == anyone {
		return h.checkBody(c)
	}
	c.caller, err = h.identify(c)
	if err != nil {
		return err
	}
	if needed == operators && !c.caller.Operator {
		return refuse(status.PermissionDenied, "this needs an operator's token")
	}
	if c.caller.Now == nil {
		c.caller.Now = func() time.Time { return h.config.Now().In(h.zone) }
	}
	c.ctx = tools.WithCaller(c.ctx, c.caller)
	if err := c.inZone(c.Header.Get("Time-Zone")); err != nil {
		return err
	}
	return h.checkBody(c)
}

// identify says who a request is from, and gives it their quota.
func (h *Handler) identify(c *call) (tools.Caller, error) {
	if h.config.Authenticate != nil {
		caller, err := h.config.Authenticate(c.Request)
		if err != nil {
			return tools.Caller{}, refuse(status.Unauthenticated, "the request is not authenticated")
		}
		c.charge.Quota = h.quotaOf(turn.Quota{}, false)
		return caller, nil
	}
	c.charge.Quota = h.quotaOf(turn.Quota{}, true)
	if caller, ok := h.links.tokens.Load(c.bearer()); ok {
		return caller.(tools.Caller), nil
	}
	if tokens := h.config.Tokens; tokens != nil {
		token, err := tokens.Authenticate(c.ctx, c.bearer())
		if token.User == tools.LocalUser && !token.Operator {
			return tools.Caller{}, refuse(status.PermissionDenied, "this token's user has the command line's name; ask for a token under another")
		}
		if !errors.Is(err, turn.ErrNotFound) {
			c.charge.Quota = h.quotaOf(token.Quota, false)
			return tools.Caller{User: token.User, Operator: token.Operator}, err
		}
		if locked, err := tokens.HasTokens(c.ctx); err != nil {
			return tools.Caller{}, err
		} else if locked {
			return tools.Caller{}, errNoToken
		}
	}
	// OpenAI's clients send some key regardless, so one that is unknown is no fault yet.
	if local, ok := c.ctx.Value(http.LocalAddrContextKey).(*net.TCPAddr); h.config.NoAnonymous || ok && !local.IP.IsLoopback() {
		return tools.Caller{}, errNoToken
	}
	// A page can have its own name resolve to loopback, and is then its own origin.
	if !IsLoopback((&url.URL{Host: c.Host}).Hostname()) {
		return tools.Caller{}, refuse(status.PermissionDenied, "without a token, the Host must be localhost or a loopback address")
	}
	return tools.Caller{User: Anonymous}, nil
}

// bearer returns the request's token, or "".
func (c *call) bearer() string {
	scheme, secret, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// IsLoopback reports whether a host is this machine's alone, without looking it up.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (h *Handler) fromOwnOrListedPage(c *call) bool {
	origin := c.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || host == c.Host || h.listed(origin) || c.Header.Get("Sec-Fetch-Site") == "same-origin" // a proxy may have changed the Host
}

func (h *Handler) listed(origin string) bool {
	return slices.Contains(h.config.Origins, strings.ToLower(origin))
}

func checkOrigins(written []string) (origins []string, _ error) {
	for _, origin := range written {
		origin = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(origin)), "/")
		if u, err := url.Parse(origin); err != nil || u.Host == "" || u.Path != "" || strings.Contains(origin, "*") {
			return nil, fmt.Errorf("%q is no origin; write each in full, as in https://app.example.com", origin)
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

// ownZone is the machine's zone under its name, or else UTC. To a user elsewhere, "the local zone" would mislead.
func ownZone() *time.Location {
	zone, _ := clock.LocalZone() // answers then name the zone as UTC
	if zone != time.Local {
		return zone
	}
	named, err := time.LoadLocation(clock.ZoneName(zone))
	if err != nil {
		return time.UTC
	}
	return named
}

// inZone puts the caller's clock in the named zone, if one is named.
func (c *call) inZone(name string) error {
	if name == "" {
		return nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return invalid("%q is no IANA time zone, such as Europe/Lisbon", text.Line(name, 60))
	}
	now := tools.CallerOf(c.ctx).Now
	c.caller.Now = func() time.Time { return now().In(zone) }
	c.ctx = tools.WithCaller(c.ctx, c.caller)
	return nil
}
