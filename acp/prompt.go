package acp

import (
	"encoding/base64"
	"regexp"
	"strings"
	"unicode"

	"github.com/agentrunner/agentrunner"
)

const (
	// zeroWidthSpace keeps a "/" from starting a command. Agents trim other spaces.
	zeroWidthSpace = "\u200b"

	systemOpen = "<system>\n"
	systemUser = "\n</system>\n\n<user>\n"
	userClose  = "\n</user>"
)

var blockTag = regexp.MustCompile(`(?i)<(\s*/?\s*(?:system|user)(?:[\s/>]|$))`)

// wrapPromptLocked returns the text to send for a prompt that is no command.
func (c *Conversation) wrapPromptLocked(text string) string {
	if c.dialect.OwnInstructions || c.instructed {
		return escapeCommand(text)
	}
	c.instructed = true
	instructions := c.Host.Instructions()
	if instructions == "" {
		return escapeCommand(text)
	}
	return systemOpen + escapeTags(instructions) + systemUser + escapeTags(text) + userClose
}

// escapeTags leaves no tag in text that could open or close a block.
func escapeTags(text string) string { return blockTag.ReplaceAllString(text, "&lt;$1") }

func escapeCommand(text string) string {
	space := func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' } // as JavaScript has it
	if strings.HasPrefix(strings.TrimLeftFunc(text, space), "/") {
		return zeroWidthSpace + text
	}
	return text
}

// unwrapPrompt returns a stored prompt without what wrapPromptLocked has put around it.
func unwrapPrompt(text string) string {
	if strings.HasPrefix(text, systemOpen) && strings.HasSuffix(text, userClose) {
		if _, user, ok := strings.Cut(text, systemUser); ok {
			return strings.TrimSuffix(user, userClose)
		}
	}
	return strings.TrimPrefix(text, zeroWidthSpace)
}

func blocks(p agentrunner.Prompt) []Block {
	list := []Block{{Type: "text", Text: Text(p.Text)}}
	for _, image := range p.Images {
		list = append(list, Block{Type: "image", MIMEType: image.MediaType, Data: base64.StdEncoding.EncodeToString(image.Data)})
	}
	return list
}
