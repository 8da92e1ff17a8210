package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/agenttest"
	"github.com/agentrunner/agentrunner/internal/cli/term"
	"github.com/agentrunner/agentrunner/providers"
)

func (a *app) demo(ctx context.Context, args []string) error {
	var provider string
	if _, err := a.parse(usage{
		name: "demo",
		about: `Shows a turn with no agent, no account and no network. A scripted agent runs as
a child process, lists this folder and reads one file. It changes nothing.`,
		groups: []flagGroup{{"Flags", []flag{
			{"provider", "ID", "run that installed agent against a scripted model,\nin a scratch home and a scratch folder", nonEmpty(&provider)},
			a.jsonFlag("print each event as a line of JSON"),
		}}},
	}, args); err != nil {
		return err
	}
	if provider != "" {
		return a.demoInstalled(ctx, provider)
	}
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("cannot find this program's own file, which is the scripted agent: %w", err)
	}
	scripted := acp.Provider{ID: "demo", Command: self, Args: []string{demoAgentCommand}, AsksFirst: true}
	return a.playDemo(ctx, agentrunner.Options{Provider: scripted},
		"This agent is scripted: no model is called. Its process and its tools are real.",
		"What is in this folder?",
		`"agentrunner detect" lists your own agents, and "agentrunner chat" talks to one.`)
}

// demoInstalled runs a real CLI against the scripted model.
func (a *app) demoInstalled(ctx context.Context, id string) error {
	p, err := providers.Lookup(id)
	if err != nil {
		return err
	}
	scratch, err := scratchFolder("demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	dir := filepath.Join(scratch, "project")
	file := filepath.Join(dir, "greeting.txt")
	if err := writeFile(file, "Helo, world!\n"); err != nil {
		return err
	}
	model := agenttest.NewModel(
		agenttest.Think("I should read the file before I change it, and check it afterwards."),
		agenttest.ReadFile(file),
		agenttest.EditFile(file, "Helo, world!", "Hello, world!"),
		agenttest.Shell("cat greeting.txt"),
		agenttest.Say(`The first word lacked an "l". The script ends here; the diff and the output above are real.`),
	)
	defer model.Close()
	info := p.Info()
	home, err := agenttest.NewHome(filepath.Join(scratch, "home"), info.ID, model)
	if err != nil {
		return agentrunner.Errorf(agentrunner.ErrUnsupported, `%s; "agentrunner doctor" checks an agent with its own model`, strings.TrimPrefix(err.Error(), "agenttest: "))
	}

	// The script is ours and so is the folder, which makes full access safe.
	opts := agentrunner.Options{Provider: p, Dir: dir, Env: home.Env, Access: agentrunner.AccessFull}
	// The agent may be installed under the real home, which it no longer sees.
	if found := detectOne(ctx, p, nil); found.SearchPath != "" {
		opts.Env = append(opts.Env, "PATH="+found.SearchPath+string(os.PathListSeparator)+filepath.Dir(found.Path))
	}
	return a.playDemo(ctx, opts,
		"This is the real "+info.Name+" with a scripted model, in a scratch home and folder.",
		"Fix the typo in greeting.txt.",
		`"agentrunner chat --provider `+info.ID+`" talks to it with its own model.`)
}

func (a *app) playDemo(ctx context.Context, opts agentrunner.Options, disclosure, prompt, next string) error {
	if a.json {
		return output(func(e agentrunner.CodingAgentEvent) {
			a.record(e)
			if e.Type == agentrunner.EventSession {
				a.record(agentrunner.CodingAgentEvent{Type: agentrunner.EventNotice, Code: agentrunner.NoticeWarning, Text: disclosure})
			}
		}).turn(agentrunner.Stream(ctx, prompt, opts))
	}
	v := newView(a.stdout, a.stdout)
	v.note(term.Yellow, disclosure)
	v.prompt(prompt)
	if err := output(v.show).turn(agentrunner.Stream(ctx, prompt, opts)); err != nil {
		return err
	}
	v.line(term.Plain, "\n"+next)
	return nil
}

// scratchFolder makes a temporary folder, and returns its path with links
// resolved, which is how agents report it.
func scratchFolder(purpose string) (string, error) {
	dir, err := os.MkdirTemp("", "agentrunner-"+purpose+"-")
	if err != nil {
		return "", fmt.Errorf("cannot make a scratch folder: %w", err)
	}
	return filepath.EvalSymlinks(dir)
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}
