package agents

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mbleigh/raymond/ast"
	"github.com/mbleigh/raymond/parser"

	"github.com/usher/usher/internal/text"
)

// use is one place where a template reads an input.
type use struct {
	path []string
	// where is the file and the line.
	where string
	// printed is unset where the value is only tested or gone through.
	printed bool
}

// scanner finds what a template needs, through its partials.
type scanner struct {
	loader   *loader
	uses     []use
	partials map[string]string
	// open are the partials that are being read, outermost first, and included counts all that have been.
	open     []string
	included int
}

// scope is where a part of a template stands.
type scope struct {
	file *promptFile
	// nested is set where a name is that of an item's field or a partial's argument, and not of an input.
	nested bool
}

func (s scope) where(node ast.Node) string {
	return fmt.Sprintf("%s:%d", s.file.path, s.file.bodyLine+node.Location().Line-1)
}

func (s *scanner) file(in scope) {
	program, err := parser.Parse(in.file.body)
	if err != nil {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "Parse error on line %d", &line) // not every error has one
		_, cause, _ := strings.Cut(err.Error(), "\n")
		s.loader.faultf(`%s:%d: the prompt is no valid template: %s; write \{{ for the braces themselves`, in.file.path, in.file.bodyLine+line-1, text.Line(cmp.Or(cause, err.Error()), 200))
		return
	}
	s.program(program, in)
}

func (s *scanner) program(program *ast.Program, in scope) {
	if program == nil {
		return
	}
	for _, node := range program.Body {
		switch node := node.(type) {
		case *ast.MustacheStatement:
			s.expression(node.Expression, in, true)
		case *ast.PartialStatement:
			s.partial(node, in)
		case *ast.BlockStatement:
			s.expression(node.Expression, in, false)
			inner := in
			inner.nested = in.nested || !slices.Contains([]string{"if", "unless", "ifEquals", "unlessEquals", "equal"}, node.Expression.HelperName())
			s.program(node.Program, inner)
			s.program(node.Inverse, in)
		}
	}
}

func (s *scanner) expression(e *ast.Expression, in scope, printed bool) {
	name := e.HelperName()
	known := append(slices.Sorted(maps.Keys(helpers(""))), "if", "unless", "with", "each", "lookup", "equal", "log")
	switch {
	case name == "media":
		s.loader.notef("%s: {{media}} is passed over; attach the file to the message", in.where(e))
	case slices.Contains(known, name):
		s.arguments(e.Params, e.Hash, in, printed)
	case len(e.Params) > 0 || e.Hash != nil:
		s.loader.faultf("%s: unknown helper %q (%s)", in.where(e), name, text.Hint(name, known))
	default:
		s.value(e.Path, in, printed)
	}
}

func (s *scanner) arguments(params []ast.Node, hash *ast.Hash, in scope, printed bool) {
	for _, param := range params {
		s.value(param, in, printed)
	}
	for _, pair := range cmp.Or(hash, new(ast.Hash)).Pairs {
		s.value(pair.Val, in, printed)
	}
}

func (s *scanner) value(node ast.Node, in scope, printed bool) {
	switch node := node.(type) {
	case *ast.SubExpression:
		s.expression(node.Expression, in, printed)
	case *ast.PathExpression:
		data := []string{"state", "team", "root", "index", "key", "first", "last"}
		switch {
		case len(node.Parts) == 0:
		case node.Data && text.Misspelt(node.Parts[:1], data) != nil:
			s.loader.faultf("%s: unknown variable %s (%s)", in.where(node), node.Original, text.Hint(node.Parts[0], data))
		case node.Data && !slices.Contains(data, node.Parts[0]):
			s.loader.notef("%s: %s is left blank; usher has @state and @team", in.where(node), node.Original)
		case !node.Data && !in.nested:
			s.uses = append(s.uses, use{path: node.Parts, where: in.where(node), printed: printed})
		}
	}
}

func (s *scanner) partial(node *ast.PartialStatement, in scope) {
	const mostIncluded = 200
	name, _ := ast.HelperNameStr(node.Name)
	file := s.loader.kit.partials[name]
	s.included++
	switch {
	case file == nil:
		s.loader.faultf("%s: there is no partial _%s.prompt (%s)", in.where(node), name, text.Hint(name, slices.Sorted(maps.Keys(s.loader.kit.partials))))
		return
	case slices.Contains(s.open, name):
		s.loader.faultf("%s: the partial %s includes itself", in.where(node), name)
		return
	case s.included > mostIncluded:
		s.loader.faultf("%s: a prompt can include %d partials at most", file.path, mostIncluded)
		return
	}
	s.arguments(node.Params, node.Hash, in, true)
	s.partials[name] = strings.TrimLeft(file.body, "\n")
	s.open = append(s.open, name)
	s.file(scope{file: file, nested: in.nested || node.Params != nil || node.Hash != nil})
	s.open = s.open[:len(s.open)-1]
}

// inputs are what an agent's file declares under input.
type inputs struct {
	names    []string
	defaults map[string]any
}

// readBody gives an agent its instructions. An input with no default points to the message, unless the template tests whether it has one.
func (l *loader) readBody(file *promptFile, a *Agent, declared inputs) {
	if plain, braces := plainBody(file.body); braces < 0 {
		a.Instructions = plain
		return
	}
	s := &scanner{loader: l, partials: map[string]string{}}
	s.file(scope{file: file})
	a.Instructions = strings.TrimSpace(file.body)
	a.Template = &Template{Inputs: map[string]any{}, Partials: s.partials}
	values := a.Template.Inputs
	for _, name := range declared.names {
		values[name] = nil
	}
	maps.Copy(values, declared.defaults)
	names := slices.Sorted(maps.Keys(values))
	for _, u := range s.uses {
		name := u.path[0]
		tested := slices.ContainsFunc(s.uses, func(other use) bool { return other.path[0] == name && !other.printed })
		switch {
		case !file.has("input"):
			l.faultf(`%s: the template variable {{%s}} has no value; declare it under input:, or write \{{ for the braces themselves`, u.where, name)
		case text.Misspelt([]string{name}, names) != nil:
			l.faultf("%s: unknown input %q (%s)", u.where, name, text.Hint(name, names))
		case declared.defaults[name] != nil:
		case tested:
			values[name] = nil
		default:
			setPath(values, u.path, pointerTo(strings.Join(u.path, ".")))
			l.notef("%s: the input %s has no default, so the model is to find it in the message", file.path, name)
		}
	}
}

func setPath(values map[string]any, path []string, value string) {
	for _, name := range path[:len(path)-1] {
		inner, isMap := values[name].(map[string]any)
		if !isMap {
			inner = map[string]any{}
			values[name] = inner
		}
		values = inner
	}
	values[path[len(path)-1]] = value
}
