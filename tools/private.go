package tools

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/usher/usher/internal/lazy"
)

// privateNames are those of the files and folders that hold secrets, or a repository's own workings.
var privateNames = lazy.Regexp(`^(` + strings.Join([]string{
	`\.env([._-].*|rc)?`, `.*\.env`, `\.dev\.vars`,
	`\.(git|hg|svn|ssh|gnupg|aws|azure|kube|docker|terraform|password-store|config)`,
	`[._]netrc`, `\.(npmrc|pypirc|pgpass|my\.cnf|git-credentials|htpasswd|vault-token)`, `\..*_history`,
	`id_(rsa|dsa|ecdsa|ed25519)([_-].*)?`, `.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate(\.backup)?)`,
	`\.?(secrets?|credentials?)(\.(json|ya?ml|toml|ini|xml|csv|txt|properties))?`, `(service[_-]?account|client_secret).*\.json`, `kubeconfig`,
	`\.?mcp\.json`, `usher\.db.*`,
}, "|") + `)$`)

var (
	template   = lazy.Regexp(`\.(example|sample|template|dist)$`)
	privateKey = lazy.Regexp(`-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)+[A-Za-z0-9+/]`)
)

func holdsPrivateKey(content string) bool {
	return strings.Contains(content, "PRIVATE KEY") && privateKey().MatchString(content)
}

func privateError(name string) error {
	return fmt.Errorf("%s is private, since it may hold secrets; a team can name it under files: expose: in supervisor.prompt", name)
}

// private reports whether a path is or lies in something private that the team has not exposed. Users' own files can never be.
func (files Files) private(name string) bool {
	at := ""
	for part := range strings.SplitSeq(strings.ToLower(name), "/") {
		at = path.Join(at, part)
		part = strings.TrimRight(part, ". ") // Windows ignores these
		if part == usersDir || privateNames().MatchString(part) && !template().MatchString(part) && !files.exposed(at) && !files.exposed(name) {
			return true
		}
	}
	return false
}

// exposed reports whether the team has named a path: by itself, by a pattern, or by a name with no folder.
func (files Files) exposed(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(files.Expose, func(pattern string) bool {
		pattern = path.Clean(strings.ToLower(pattern))
		whole, _ := path.Match(pattern, name) // a broken pattern exposes nothing
		base, _ := path.Match(pattern, path.Base(name))
		return whole || base
	})
}
