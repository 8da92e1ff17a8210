package acp

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/agentrunner/agentrunner"
)

const (
	// zeroWidthSpace keeps a "/" from starting a command. Agents trim other spaces.
	zeroWidthSpace = "\u200b"
	// withdrawal opens a <system> block in a conversation that has had another.
	withdrawal = "The instructions of every earlier system block no longer apply."
)

var (
	blockTag = regexp.MustCompile(`(?i)<\s*/?\s*(?:system|user)(-\d+)?(?:[\s/>]|$)`)
	// firstTag may be either: stored conversations have the blocks in both orders.
	firstTag = regexp.MustCompile(`^<(user|system)(-\d+)?>`)
	// cutTag is what is left of </user> in a title that ends inside it.
	cutTag = regexp.MustCompile(`<(?:/[user\d-]*)?(?:\.\.\.|…)?$`)
)

// A briefing gets the host's instructions to a model once. Where an agent takes no
// system prompt, they go with a prompt, and stay in the stored conversation.
type briefing struct {
	instructions string
	// delivered means that the latest block that the model has is the right one.
	delivered bool
	// outdated means that the conversation may hold other instructions.
	outdated bool
}

// replayed takes an event of the stored conversation.
func (b *briefing) replayed(e agentrunner.CodingAgentEvent) {
	if e.Type != agentrunner.EventUserMessage {
		return
	}
	if stored := parseStored(e.Text); stored.hasBlock {
		b.delivered = stored.instructions == b.instructions
		b.outdated = b.outdated || !b.delivered
	}
}

// pastUnknown is for a stored conversation that is not replayed.
func (b *briefing) pastUnknown() { b.outdated = b.outdated || b.instructions != "" }

// wrap returns the text to send for a prompt that is no command, and whether it
// has the block. The prompt leads, since agents make a title of the first words.
func (b *briefing) wrap(prompt string) (text string, briefs bool) {
	system := b.instructions
	if b.outdated {
		system = withdrawal + "\n\n" + system
	}
	if b.delivered || system == "" {
		return escapeCommand(prompt), false
	}
	n := unusedSuffix(system + "\n" + prompt)
	return fmt.Sprintf("<user%[1]s>%[2]s</user%[1]s>\n\n<system%[1]s>\n%[3]s\n</system%[1]s>", n, prompt, system), true
}

// unusedSuffix returns an ending for the tags' names with which text, left as it
// is, can neither open nor close a block.
func unusedSuffix(text string) (suffix string) {
	used := map[string]bool{}
	for _, tag := range blockTag.FindAllStringSubmatch(text, -1) {
		used[tag[1]] = true
	}
	for n := 1; used[suffix]; n++ {
		suffix = "-" + strconv.Itoa(n)
	}
	return suffix
}

func escapeCommand(text string) string {
	space := func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' } // as JavaScript has it
	if strings.HasPrefix(strings.TrimLeftFunc(text, space), "/") {
		return zeroWidthSpace + text
	}
	return text
}

// A storedPrompt is what [briefing.wrap] has made, taken apart.
type storedPrompt struct {
	prompt, instructions string
	hasBlock             bool
}

func parseStored(text string) storedPrompt {
	if first := firstTag.FindStringSubmatch(text); first != nil {
		n := first[2]
		prompt, hasPrompt := between(text, "<user"+n+">", "</user"+n+">")
		system, hasSystem := between(text, "<system"+n+">\n", "\n</system"+n+">")
		if first[1] == "system" { // in this order the prompt has lines of its own
			prompt = strings.TrimSuffix(strings.TrimPrefix(prompt, "\n"), "\n")
		}
		if hasPrompt && hasSystem {
			return storedPrompt{prompt, strings.TrimPrefix(system, withdrawal+"\n\n"), true}
		}
	}
	return storedPrompt{prompt: strings.TrimPrefix(text, zeroWidthSpace)}
}

// between returns what follows opening, up to closing if that is there.
func between(text, opening, closing string) (inner string, closed bool) {
	_, rest, _ := strings.Cut(text, opening)
	inner, _, closed = strings.Cut(rest, closing)
	return inner, closed
}

// unwrapTitle returns the prompt's part of a title that an agent has made by
// cutting a prompt short or joining its lines.
func unwrapTitle(title string) string {
	first := firstTag.FindStringSubmatch(title)
	if first == nil {
		return strings.TrimPrefix(title, zeroWidthSpace)
	}
	prompt, closed := between(title, "<user"+first[2]+">", "</user"+first[2]+">")
	if !closed {
		prompt = cutTag.ReplaceAllString(prompt, "")
	}
	return strings.TrimSpace(prompt)
}

func blocks(p agentrunner.Prompt) (list []Block) {
	if p.Text != "" {
		list = append(list, Block{Type: "text", Text: Text(p.Text)})
	}
	for _, image := range p.Images {
		list = append(list, Block{Type: "image", MIMEType: image.MediaType, Data: base64.StdEncoding.EncodeToString(image.Data)})
	}
	for _, file := range p.Files {
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file.Path), "/")}
		resource := &Resource{URI: uri.String(), MIMEType: file.MediaType, Blob: base64.StdEncoding.EncodeToString(file.Data)}
		list = append(list, Block{Type: "resource", Resource: resource})
	}
	return list
}
