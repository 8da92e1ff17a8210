package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const (
	maxFolderName = 200      // characters, after which Claude Code appends a hash
	tailSize      = 64 << 10 // bytes at the end of a transcript that hold its title
)

// A record is one line of a stored conversation.
type record struct {
	Type       string       `json:"type"`
	UUID       string       `json:"uuid"`
	ParentUUID string       `json:"parentUuid"`
	Cwd        string       `json:"cwd"`
	Message    ModelMessage `json:"message"`
	Details    ToolDetails  `json:"toolUseResult"`
	Attachment struct {
		Type   string  `json:"type"`
		Prompt Content `json:"prompt"`
	} `json:"attachment"`

	IsSidechain bool `json:"isSidechain"`
	IsMeta      bool `json:"isMeta"`
	IsSummary   bool `json:"isCompactSummary"`
	IsAPIError  bool `json:"isApiErrorMessage"`

	CustomTitle string `json:"customTitle"`
	AITitle     string `json:"aiTitle"`
}

// notTyped matches what Claude Code itself stores as a user's message.
var notTyped = regexp.MustCompile(`^(?:\[Request interrupted by user|<(?:local-command-|command-name>|command-message>|task-notification>))`)

// prompt returns the text that a user sent, if r holds any.
func (r *record) prompt() string {
	content := r.Message.Content
	if r.Attachment.Type == "queued_command" { // a steer
		content = r.Attachment.Prompt
	} else if r.Type != "user" {
		return ""
	}
	if text := content.Text(); !r.IsMeta && !r.IsSummary && !r.IsSidechain && !notTyped.MatchString(text) {
		return text
	}
	return ""
}

// scan passes a transcript's records, from an offset on, to visit until that
// returns false. It skips a line that is cut off.
func scan(ctx context.Context, path string, offset int64, visit func(*record) bool) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	conn := jsonl.NewConn(f, nil)
	defer conn.Close()
	_, err = f.Seek(offset, io.SeekStart)
	for err == nil {
		var r record
		if _, err = jsonl.Read(conn, &r); errors.Is(err, io.EOF) || err == nil && !visit(&r) {
			return nil
		}
		err = cmp.Or(err, ctx.Err())
	}
	return err
}

// folderName returns Claude Code's name for the folder of dir's conversations,
// without the hash that a long one has.
func folderName(dir string) string {
	var name []byte
	for _, c := range utf16.Encode([]rune(dir)) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') {
			c = '-'
		}
		name = append(name, byte(c))
	}
	return string(name[:min(len(name), maxFolderName)])
}

// folders returns the paths of the folders of conversations that match.
func folders(h *agentrunner.Host, match func(name string) bool) (found []string, err error) {
	projects := filepath.Join(configDir(h), "projects")
	entries, err := os.ReadDir(projects)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if match(entry.Name()) {
			found = append(found, filepath.Join(projects, entry.Name()))
		}
	}
	return found, err
}

// Sessions lists the stored conversations of h.Options.Dir. It starts no process.
func (Provider) Sessions(ctx context.Context, h *agentrunner.Host) ([]agentrunner.SessionInfo, error) {
	want := folderName(h.Options.Dir)
	found, err := folders(h, func(name string) bool {
		return name == want || len(want) == maxFolderName && strings.HasPrefix(name, want)
	})
	if err != nil {
		return nil, err
	}
	var sessions []agentrunner.SessionInfo
	for _, folder := range found {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if s, ok := summarize(ctx, filepath.Join(folder, entry.Name()), h.Options.Dir); ok {
				sessions = append(sessions, s)
			}
		}
	}
	return sessions, ctx.Err()
}

// summarize reads the start and the end of a transcript. Folders such as "a-b"
// and "a/b" share a name, so it checks that the conversation took place in dir.
func summarize(ctx context.Context, path, dir string) (s agentrunner.SessionInfo, ok bool) {
	id, isTranscript := strings.CutSuffix(filepath.Base(path), ".jsonl")
	info, err := os.Stat(path)
	if !isTranscript || !uuidForm.MatchString(id) || err != nil || !info.Mode().IsRegular() {
		return s, false
	}
	var first, named, generated string
	note := func(r *record) bool {
		ok = ok || r.Cwd == dir
		named, generated = cmp.Or(r.CustomTitle, named), cmp.Or(r.AITitle, generated)
		return true
	}
	_ = scan(ctx, path, 0, func(r *record) bool {
		first = r.prompt()
		return note(r) && first == ""
	})
	_ = scan(ctx, path, max(0, info.Size()-tailSize), note)
	s = agentrunner.SessionInfo{ID: id, Title: cmp.Or(named, generated, first), Dir: dir, UpdatedAt: info.ModTime()}
	return s, ok && s.Title != ""
}

// History passes the stored conversation h.Options.SessionID to emit, without
// the steps of its subagents. It starts no process.
func (Provider) History(ctx context.Context, h *agentrunner.Host, emit func(agentrunner.CodingAgentEvent)) error {
	path, err := findTranscript(h)
	if err != nil {
		return err
	}
	var (
		events []agentrunner.CodingAgentEvent
		after  = map[string]int{} // how many events there were after each record
	)
	f := newFeed(func(e agentrunner.CodingAgentEvent) { events = append(events, e) }, nil)
	err = scan(ctx, path, 0, func(r *record) bool {
		switch text := r.prompt(); {
		case r.IsSidechain, r.IsAPIError, r.Message.Model == "<synthetic>":
		case text != "":
			// A prompt that follows an earlier point has rewound the turns since.
			if n, known := after[r.ParentUUID]; known && n < len(events) {
				if i := slices.IndexFunc(events[n:], isPrompt); i >= 0 {
					events = events[:n+i]
				}
			}
			f.emit(agentrunner.CodingAgentEvent{Type: agentrunner.EventUserMessage, Text: text})
		case r.Type == "assistant":
			f.assistant(&Message{Message: r.Message, Raw: json.RawMessage("{}")})
		default:
			for i := range r.Message.Content {
				f.endCall(&r.Message.Content[i], &r.Details)
			}
		}
		if r.UUID != "" {
			after[r.UUID] = len(events)
		}
		return true
	})
	for _, e := range events {
		emit(e)
	}
	return err
}

func isPrompt(e agentrunner.CodingAgentEvent) bool { return e.Type == agentrunner.EventUserMessage }

// findTranscript looks in every folder, as a conversation can be resumed anywhere.
func findTranscript(h *agentrunner.Host) (string, error) {
	id := h.Options.SessionID
	if err := checkSessionID(id); err != nil {
		return "", err
	}
	found, err := folders(h, func(string) bool { return true })
	if err != nil {
		return "", err
	}
	for _, folder := range found {
		path := filepath.Join(folder, id+".jsonl")
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path, nil
		}
	}
	return "", agentrunner.Errorf(agentrunner.ErrSessionNotFound, "there is no conversation %s under %s", id, configDir(h))
}
