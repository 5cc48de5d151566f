package agents

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/internal/text"
)

// agentFile is an agent's file as it is read: the agent, and the keys that need more work.
type agentFile struct {
	*promptFile
	agent             Agent
	name              string
	tools, disallowed commaList
	documents         textOrList
	history           *int
	inputs            inputs
}

func (l *loader) agentFields(shown string, f *agentFile) fields {
	a := &f.agent
	return fields{
		"name": &f.name, "description": strict.Prose{Into: &a.Description}, "examples": strict.Prose{Into: &a.Examples},
		"aliases": &a.Aliases, "tools": &f.tools, "steps": &a.Steps, "maxTurns": maxTurnsReader(shown, &a.Steps),
		"model": &a.Model, "fallback": &a.Fallback, "config": l.configReader(shown, &a.Settings), "reasoning": &a.Settings.Reasoning,
		"history": &f.history, "summarizes": &a.Summarizes, "extends": &a.Extends,
		"knowledge": &f.documents, "knowledgeTokens": &a.KnowledgeTokens,
		"input": inputReader(shown, &f.inputs), "output": l.outputReader(shown, &a.Output),
		"reply": strict.Prose{Into: &a.Reply}, "human": l.humanReader(shown, a), "a2a": l.remoteReader(shown, a),
	}
}

// maxTurnsReader reads Genkit's limit, which counts the rounds of tool calls and not the answer after them.
func maxTurnsReader(shown string, steps *int) strict.Reader {
	return func(node *yaml.Node) error {
		var rounds uint16
		if node.Decode(&rounds) != nil {
			return fmt.Errorf("%s:%d: maxTurns is a number of rounds of tool calls", shown, node.Line)
		}
		*steps = int(rounds) + 1
		return nil
	}
}

// promptAgent reads a .prompt file as the agent of a name.
func (l *loader) promptAgent(fileName, name string) {
	shown := filepath.Join(l.shown, fileName)
	f := new(agentFile)
	into := l.agentFields(shown, f)
	into[strict.Others] = l.passOver(shown, isGenkitsKey)
	file, err := l.parse(fileName, into)
	l.fault(err)
	if file == nil {
		return
	}
	f.promptFile = file
	a := &f.agent
	a.Name = name
	if f.name != "" && NormalName(f.name) != name {
		l.notef("%s:%d: the name %q is passed over, since an agent is named after its file", shown, f.lines["name"], f.name)
	}
	if a.UsesModel() {
		l.readBody(file, a, f.inputs)
	}
	// A file that was written for Genkit seldom has a description.
	if text.Blank(a.Description) && a.Instructions != "" && f.has("input", "output", "model", "config") {
		a.Description = text.Line(name+": "+mustache().ReplaceAllString(a.Instructions, " "), 200)
		l.notef("%s: there is no description, so %s is routed to by the start of its prompt; write one", shown, name)
	}
	for _, tool := range f.tools {
		if err := l.kit.give(a, tool); err != nil && !l.kit.broken {
			l.fault(f.errorAt("tools", "%v", err))
		}
	}
	l.addAgent(fileName, f, err != nil)
}

var mustache = lazy.Regexp(`(?s)\{\{.*?\}\}+`)

// markdownAgent reads a Markdown file that is an agent, as Claude Code keeps them. Its body is no template.
func (l *loader) markdownAgent(fileName string) {
	shown, content, err := l.text(fileName)
	if err != nil {
		l.fault(err)
		return
	}
	f := new(agentFile)
	into := l.agentFields(shown, f)
	into["disallowedTools"] = &f.disallowed
	into[strict.Others] = l.passOverUnlessMisspelt(shown, into)
	file, err := parseFront(shown, withValidYAML(content), into)
	l.fault(err)
	if file == nil {
		return
	}
	f.promptFile = file
	a := &f.agent
	a.Name = NormalName(strings.Join(strings.Fields(f.name), "-"))
	if err := CheckName(a.Name); err != nil {
		l.fault(f.errorAt("name", "%v", err))
	}
	a.Instructions = strings.TrimSpace(f.body)
	takeExamples(a)
	if a.Model != "" && !strings.Contains(a.Model, "/") {
		if !strings.EqualFold(a.Model, "inherit") {
			l.notef("%s:%d: the model %q names no provider, so %s uses usher's own model", shown, f.lines["model"], a.Model, a.Name)
		}
		a.Model = ""
	}
	l.giveMarkdownTools(file, a, f.tools, f.disallowed)
	l.addAgent(fileName, f, err != nil)
}

// addAgent checks what both kinds of file have, and adds the agent to the team. Misread says that some key has had a fault.
func (l *loader) addAgent(fileName string, f *agentFile, misread bool) {
	a := &f.agent
	l.check(f.promptFile, !text.Blank(a.Description) || a.Remote != nil || misread, "description", "the agent needs a description, by which it is routed to")
	l.check(f.promptFile, !f.has("steps") || a.Steps > 0, "steps", "steps is a number of model calls, from 1")
	l.check(f.promptFile, f.history == nil || *f.history >= 0, "history", "history is a number of tokens, 0 for none")
	if err := a.Settings.Reasoning.Validate(); err != nil {
		l.fault(f.errorAt("reasoning", "%v", err))
	}
	if f.history != nil {
		a.History = cmp.Or(*f.history, NoHistory)
	}
	l.checkKind(f)
	l.fault(l.readKnowledge(f.promptFile, a, f.documents))
	a.Description = strings.TrimSpace(a.Description)
	a.Reply = strings.TrimSpace(a.Reply)
	a.Extends = NormalName(a.Extends)
	a.Aliases = normalNames(a.Aliases)
	a.Examples = slices.DeleteFunc(a.Examples, text.Blank)
	if *l.faults == nil { // a template with a fault cannot be rendered
		if err := a.validate(); err != nil {
			l.faultf("%s: %w", f.path, err)
		}
	}
	l.team.sources[a.Name] = fileName
	l.team.Agents = append(l.team.Agents, *a)
}

// checkKind makes sure that an agent which is not a model is one thing, and has nothing that only a model could use.
func (l *loader) checkKind(f *agentFile) {
	kinds := slices.DeleteFunc([]string{"reply", "human", "a2a"}, func(key string) bool { return !f.has(key) })
	switch {
	case len(kinds) == 0:
		return
	case len(kinds) > 1:
		l.fault(f.errorAt(kinds[1], "an agent has only one of reply, human and a2a"))
	case f.agent.UsesModel() || kinds[0] == "reply" && text.Blank(f.agent.Reply):
		l.fault(f.errorAt(kinds[0], `%s is empty; write it like reply: TEXT, human: {webhook: URL} or a2a: URL`, kinds[0]))
	}
	for _, key := range []string{"tools", "model", "fallback", "config", "extends", "knowledge", "summarizes"} {
		if f.has(key) {
			l.fault(f.errorAt(key, "an agent with %s calls no model, and so cannot have %s", kinds[0], key))
		}
	}
	if !text.Blank(comment().ReplaceAllString(f.body, "")) {
		l.notef("%s:%d: the prompt is passed over, since an agent with %s calls no model", f.path, f.bodyLine, kinds[0])
	}
	f.agent.Instructions = ""
}
