package acp

import (
	"encoding/base64"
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
	blockTag   = regexp.MustCompile(`(?i)<\s*/?\s*(?:system|user)(-\d+)?(?:[\s/>]|$)`)
	blockStart = regexp.MustCompile(`^<system(-\d+)?>(?:\s|$)`)
)

// A briefing gets the host's instructions to a model once. The protocol has no
// system prompt, so they go before a prompt, and stay in the stored conversation.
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
// has the block.
func (b *briefing) wrap(prompt string) (text string, briefs bool) {
	system := b.instructions
	if b.outdated {
		system = withdrawal + "\n\n" + system
	}
	if b.delivered || system == "" {
		return escapeCommand(prompt), false
	}
	n := unusedSuffix(system + "\n" + prompt)
	return "<system" + n + ">\n" + system + "\n</system" + n + ">\n\n<user" + n + ">\n" + prompt + "\n</user" + n + ">", true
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
	if start := blockStart.FindStringSubmatch(text); start != nil {
		n := start[1]
		system, rest, found := strings.Cut(text[len(start[0]):], "\n</system"+n+">\n\n<user"+n+">\n")
		if end := strings.LastIndex(rest, "\n</user"+n+">"); found && end >= 0 {
			return storedPrompt{rest[:end], strings.TrimPrefix(system, withdrawal+"\n\n"), true}
		}
	}
	return storedPrompt{prompt: strings.TrimPrefix(text, zeroWidthSpace)}
}

// unwrapTitle returns the prompt's part of a title that an agent has made by
// cutting a prompt short or joining its lines. That part may be empty.
func unwrapTitle(title string) string {
	start := blockStart.FindStringSubmatch(title)
	if start == nil {
		return strings.TrimPrefix(title, zeroWidthSpace)
	}
	_, prompt, _ := strings.Cut(title, "<user"+start[1]+">")
	prompt, _, _ = strings.Cut(prompt, "</user"+start[1]+">")
	return strings.TrimSpace(prompt)
}

func blocks(p agentrunner.Prompt) (list []Block) {
	if p.Text != "" {
		list = append(list, Block{Type: "text", Text: Text(p.Text)})
	}
	for _, image := range p.Images {
		list = append(list, Block{Type: "image", MIMEType: image.MediaType, Data: base64.StdEncoding.EncodeToString(image.Data)})
	}
	return list
}
