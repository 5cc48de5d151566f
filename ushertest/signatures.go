package ushertest

import (
	"cmp"
	"fmt"
	"slices"
)

// issue is what the server knows of a call that it has made.
type issue struct {
	signature string
	// prefix is the hash of the request that the call answered.
	prefix string
}

// signedCall is a call that a request repeats.
type signedCall struct {
	Call
	// issued is the zero value if another model made the call.
	issued issue
	// moved is set if what comes before the call has changed since it was made.
	moved bool
	// first is set for the first call of a message, and thinks if the server plays a reasoning model.
	first, thinks bool
}

// comesBack is the commonest rule: the call has the signature that it was given, and no other.
func (c signedCall) comesBack() error {
	if c.Signature != c.issued.signature {
		return fmt.Errorf("the call of %s has the signature %q and not %q", c.Name, c.Signature, c.issued.signature)
	}
	return nil
}

// sign gives a reply's calls their signatures and IDs, and remembers them. Unsigned calls may stay without IDs, as some servers leave them.
func (s *Server) sign(r incoming, reply Reply) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		c := &reply.Calls[i]
		s.calls++
		if s.Thinks && i == 0 {
			c.Signature = cmp.Or(c.Signature, fmt.Sprint("signature ", s.calls))
			reply.Reasoning = cmp.Or(reply.Reasoning, "A tool can tell.")
		}
		if s.Thinks || c.Signature != "" {
			c.ID = cmp.Or(c.ID, fmt.Sprintf("call%05d", s.calls))
			s.issued[c.ID] = issue{signature: c.Signature, prefix: r.prefixes()[len(r.Messages)]}
		}
	}
	return reply
}

func (s *Server) checkSignatures(p protocol, r incoming) error {
	for n, m := range r.Messages {
		for i, c := range m.Calls {
			issued := s.issued[c.ID]
			call := signedCall{Call: c, issued: issued, moved: issued.prefix != r.prefixes()[n], first: i == 0, thinks: s.Thinks}
			if err := p.checkSignature(call); err != nil {
				return err
			}
		}
	}
	return nil
}
