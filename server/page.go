package server

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"hash/crc32"
	"net/http"
	"time"

	"github.com/firebase/genkit/go/core/status"
)

//go:embed page
var page embed.FS

// policy lets the page load only its own files, and build markup from text only through its sanitizer.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; font-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types dompurify"

func servePage(c *call) error {
	name := cmp.Or(c.PathValue("file"), "index.html")
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		return refuse(status.NotFound, "there is no such file")
	}
	c.w.Header().Set("Content-Security-Policy", policy)
	c.w.Header().Set("Referrer-Policy", "no-referrer")
	// The browser keeps each file, and asks only whether it has changed.
	c.w.Header().Set("Cache-Control", "no-cache")
	c.w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(content)))
	http.ServeContent(c.w, c.Request, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// member is an agent or a nested team.
type member struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Team        bool   `json:"team,omitempty"`
}

func (h *Handler) me(c *call) error {
	me := struct {
		User     string `json:"user"`
		Operator bool   `json:"operator"`
		Stored   bool   `json:"stored"`
		// Saves is set if the caller can save to the team's files.
		Saves  bool     `json:"saves"`
		Agents []member `json:"agents"`
	}{Saves: c.caller.Operator && h.config.RefreshTeam != nil, User: c.caller.User, Operator: c.caller.Operator, Stored: h.config.Store != nil}
	for path, a := range h.team(c).All() {
		me.Agents = append(me.Agents, member{path, a.Description, a.Team != nil})
	}
	return c.reply(me)
}
