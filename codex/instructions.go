package codex

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner/internal/project"
)

// docSettings say which of a project's files are instructions.
type docSettings struct {
	RootMarkers []string `json:"project_root_markers"`
	Names       []string `json:"project_doc_fallback_filenames"`
	MaxBytes    *int64   `json:"project_doc_max_bytes"`
}

// projectInstructions returns the text of an untrusted project that Codex will
// not read itself, and the settings that keep it from loading the project. Under
// those it drops AGENTS.md too, so they are for a project that calls for them.
//
// A shared process must be given the folder, and would record it as trusted in the
// user's config.toml if no setting said what it is.
func (a *agent) projectInstructions(user table, untrusted layers, kept *sandbox) (text string, trust table) {
	o, isShared := &a.host.Options, a.host.Seat() != nil
	if o.TrustProject && isShared {
		return "", trustSettings(project.Lineage(o.Dir), "trusted")
	}
	if o.TrustProject {
		return "", nil
	}
	config := untrusted.merged()
	settings := decode[docSettings](merge(user, config))
	settings.RootMarkers = decode[docSettings](user).RootMarkers
	root := projectRoot(o.Dir, settings.RootMarkers)
	read := func(file string) (string, bool) {
		if a.hides(kept, file) {
			return "", false
		}
		return project.ReadInside(root, file)
	}
	docs, leadsOut := projectDocs(root, o.Dir, settings, read)
	if len(untrusted) == 0 && !leadsOut && !isShared {
		return "", nil
	}
	var parts []string
	if file, ok := config["model_instructions_file"].(string); ok {
		text, _ := read(file)
		parts = append(parts, quoteProject(file, text))
	}
	own, _ := config["developer_instructions"].(string)
	return paragraphs(append(parts, quoteProject("its .codex/config.toml", own), docs)...), distrustOverride(o.Dir, untrusted)
}

func projectRoot(dir string, markers []string) string {
	if markers == nil {
		markers = []string{".git"}
	}
	for _, folder := range project.Lineage(dir) {
		if slices.ContainsFunc(markers, func(marker string) bool { return project.Exists(filepath.Join(folder, marker)) }) {
			return folder
		}
	}
	return dir
}

// projectDocs reads the instructions that Codex would: one file in each folder
// from the project's root down to dir, up to a total size. It tells whether read
// has refused one, as for a link out of the project, which Codex would follow.
func projectDocs(root, dir string, settings docSettings, read func(string) (string, bool)) (text string, leadsOut bool) {
	left := int64(32 << 10)
	if settings.MaxBytes != nil {
		left = max(*settings.MaxBytes, 0)
	}
	var docs []string
	dirs := project.Lineage(dir)
	for _, dir := range slices.Backward(dirs[:slices.Index(dirs, root)+1]) {
		for _, name := range append([]string{"AGENTS.override.md", "AGENTS.md"}, settings.Names...) {
			path := filepath.Join(dir, name)
			if text, ok := read(path); ok {
				text = text[:min(int64(len(text)), left)]
				left -= int64(len(text))
				docs = append(docs, quoteProject(path, text))
				break
			}
			leadsOut = leadsOut || project.Exists(path)
		}
	}
	return paragraphs(docs...), leadsOut
}

func quoteProject(source, text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return fmt.Sprintf("The project's own instructions, from %s. They rank below those of the developer and the user.\n<INSTRUCTIONS>\n%s\n</INSTRUCTIONS>", source, text)
}

// paragraphs joins the texts that are not empty.
func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), "\n\n")
}

// stampOf identifies instructions. Each prompt's id starts with the stamp of
// those that it was sent under.
func stampOf(instructions string) string {
	return fmt.Sprintf("%x.", sha256.Sum256([]byte(instructions)))[48:]
}

var stampInID = regexp.MustCompile(`^[0-9a-f]{16}\.`)

// turnStamp is empty for a turn that another program has sent.
func turnStamp(turn Turn) string {
	for _, it := range turn.Items {
		if stamp := stampInID.FindString(it.ClientID); stamp != "" {
			return stamp
		}
	}
	return ""
}

const withdrawal = "The custom instructions that the developer gave you earlier in this conversation no longer apply. " +
	"What you were told about your tools, permissions and environment still holds."

// renewInstructions tells the model of instructions that have changed since the
// conversation's last turn, which Codex would do only after a compaction.
func (a *agent) renewInstructions(ctx context.Context) error {
	instructions, users := a.setup.params.DeveloperInstructions, a.setup.userInstructions
	recent, err := call[page[Turn]](ctx, a.client, "thread/turns/list", listParams{ThreadID: a.next.ThreadID, Limit: 20})
	if optional(err) != nil {
		return err
	}
	if err == nil && len(recent.Data) == 0 { // the first turn gets them anyway
		return nil
	}
	before := stampOf("")
	latest := slices.IndexFunc(recent.Data, func(turn Turn) bool { return turnStamp(turn) != "" })
	if latest >= 0 {
		before = turnStamp(recent.Data[latest])
	}
	text := instructions // again, if another program has had a turn since
	switch {
	case before == a.stamp && (latest == 0 || instructions == ""):
		return nil
	case before == a.stamp, before == stampOf(""):
	case instructions == "" && users == "":
		text = withdrawal
	default:
		text = paragraphs(withdrawal+" These replace them:", cmp.Or(instructions, users))
	}
	return a.inject(ctx, "developer", text)
}

// inject adds a message that only the model sees to the conversation.
func (a *agent) inject(ctx context.Context, role, text string) error {
	type message struct {
		Type    string  `json:"type"`
		Role    string  `json:"role"`
		Content []Input `json:"content"`
	}
	return a.client.Call(ctx, "thread/inject_items", struct {
		ThreadID string    `json:"threadId"`
		Items    []message `json:"items"`
	}{a.next.ThreadID, []message{{"message", role, []Input{{Type: "input_text", Text: text}}}}}, nil)
}
