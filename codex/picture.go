package codex

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// pictureTool stands in for Codex's view_image, which reads any file unasked.
const pictureTool = "view_picture"

func pictureToolSpec() DynamicTool {
	return DynamicTool{
		Type: "function", Name: pictureTool, Description: "Shows you a PNG, JPEG, GIF or WebP file.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`),
	}
}

func (p protections) allowsPictures() bool {
	return subtable(p.config, "features")["view_image"] != false
}

func dataURL(mediaType string, data []byte) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data)
}

type toolContent struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image string `json:"imageUrl,omitempty"`
}

type toolReply struct {
	Success bool          `json:"success"`
	Content []toolContent `json:"contentItems"`
}

func toolFailure(reason string) toolReply {
	return toolReply{Content: []toolContent{{Type: "inputText", Text: reason}}}
}

// showPicture answers a call of pictureTool.
func (a *agent) showPicture(call agentrunner.PermissionRequest, held protections, p *requestParams) answerer {
	file := paths.Absolute(a.host.Options.Dir, environ.Home(a.host.Getenv), jsonl.Decode[pathParams](p.Arguments).Path)
	call.ID, call.Name, call.Kind, call.Paths = p.CallID, pictureTool, agentrunner.ToolRead, []string{file}
	return func(ctx context.Context, who decider) any {
		if !held.allowsPictures() || a.hides(held.sandbox, file) {
			return toolFailure("Codex's settings forbid it.")
		}
		if decision := who.Permit(ctx, call); !decision.Allow {
			return toolFailure("The call was denied: " + decision.Reason)
		}
		data, _ := project.ReadFile(file)
		mediaType := http.DetectContentType(data)
		if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
			return toolFailure(file + " is not a PNG, JPEG, GIF or WebP file of at most 16 MiB.")
		}
		return toolReply{Success: true, Content: []toolContent{{Type: "inputImage", Image: dataURL(mediaType, data)}}}
	}
}
