package claude

import (
	"cmp"
	"context"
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
	"github.com/agentrunner/agentrunner/internal/agents/claudecode"
	"github.com/agentrunner/agentrunner/internal/jsonl"
)

const (
	maxFolderName = 200      // characters, after which Claude Code appends a hash
	tailSize      = 64 << 10 // bytes at the end of a transcript that hold its title
)

// A record is one line of a stored conversation.
type record struct {
	Type       string `json:"type"`
	UUID       string `json:"uuid"`
	ParentUUID string `json:"parentUuid"`
	// CompactedUUID is the parent of the record that a compaction starts with.
	CompactedUUID string `json:"logicalParentUuid"`
	// LeafUUID is the record after which a writer left off.
	LeafUUID string `json:"leafUuid"`
	// IsCut means that a rewind has dropped what follows that record, or all if there is none.
	IsCut      bool         `json:"explicit"`
	Timestamp  string       `json:"timestamp"`
	Subtype    string       `json:"subtype"`
	Cwd        string       `json:"cwd"`
	Message    ModelMessage `json:"message"`
	Details    ToolDetails  `json:"toolUseResult"`
	Attachment struct {
		Type     string  `json:"type"`
		Prompt   Content `json:"prompt"`
		SentUUID string  `json:"source_uuid"`
	} `json:"attachment"`

	IsSidechain bool `json:"isSidechain"`
	IsMeta      bool `json:"isMeta"`
	IsSummary   bool `json:"isCompactSummary"`
	IsAPIError  bool `json:"isApiErrorMessage"`

	CustomTitle string `json:"customTitle"`
	AITitle     string `json:"aiTitle"`

	// These describe a model call that is tried again.
	RetryAttempt int   `json:"retryAttempt"`
	RetryDelayMS int64 `json:"retryInMs"`
	Error        struct {
		Message string `json:"message"`
	} `json:"error"`
}

var (
	// notTyped matches what Claude Code itself stores as a user's message, and a
	// command that it carries out alone, such as /clear.
	notTyped = regexp.MustCompile(`^(?:\[Request interrupted by user|<(?:local-command-|command-name>|task-notification>|bash-std))`)
	// editorContext matches a block that an editor has put before the user's words.
	editorContext = regexp.MustCompile(`(?s)^\s*<(?:ide_\w+|system-reminder)>.*</(?:ide_\w+|system-reminder)>\s*$`)
	// storedCommand matches a command that became a prompt, such as "/fix 123".
	storedCommand = regexp.MustCompile(`(?s)^<command-message>.*?<command-name>/?(.*?)</command-name>(?:\s*<command-args>(.*)</command-args>)?`)
)

func (r *record) isSteer() bool { return r.Attachment.Type == "queued_command" }

// prompt returns the text that a user sent, if r is a prompt or a steer. That of a
// picture or a document alone is empty.
func (r *record) prompt() (text string, ok bool) {
	content := r.Message.Content
	if r.isSteer() {
		content = r.Attachment.Prompt
	} else if r.Type != "user" {
		return "", false
	}
	for len(content) > 1 && editorContext.MatchString(content[0].Text) {
		content = content[1:]
	}
	text = content.Text()
	if r.IsMeta || r.IsSummary || r.IsSidechain || notTyped.MatchString(text) {
		return "", false
	}
	if m := storedCommand.FindStringSubmatch(text); m != nil {
		text = strings.TrimSpace("/" + m[1] + " " + m[2])
	}
	return text, text != "" || slices.ContainsFunc(content, func(b Block) bool { return b.Source != nil })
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
	projects := filepath.Join(claudecode.ConfigDir(h), "projects")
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
	hasPrompt := false
	note := func(r *record) bool {
		ok = ok || r.Cwd == dir
		named, generated = cmp.Or(r.CustomTitle, named), cmp.Or(r.AITitle, generated)
		return true
	}
	_ = scan(ctx, path, 0, func(r *record) bool {
		first, hasPrompt = r.prompt()
		return note(r) && !hasPrompt
	})
	_ = scan(ctx, path, max(0, info.Size()-tailSize), note)
	s = agentrunner.SessionInfo{ID: id, Title: cmp.Or(named, generated, first), Dir: dir, UpdatedAt: info.ModTime()}
	return s, ok && (hasPrompt || s.Title != "")
}

// findTranscript looks in every folder, as a conversation can be resumed anywhere.
func findTranscript(h *agentrunner.Host, id string) (string, error) {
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
	return "", agentrunner.Errorf(agentrunner.ErrSessionNotFound, "there is no conversation %s under %s", id, claudecode.ConfigDir(h))
}
