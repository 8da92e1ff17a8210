package piacp

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/agentrunner/agentrunner/internal/agents/piagent"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/probe"
)

func detection() probe.Spec {
	pi := piagent.Probe()
	return probe.Spec{OldestTested: "0.0.34", Version: handshakeVersion, Auth: pi.Auth, Needs: map[string]probe.Spec{"pi": pi}}
}

// handshakeVersion is for pi-acp, which ignores --version and serves ACP.
func handshakeVersion(ctx context.Context, c probe.Command) (string, error) {
	var reply struct {
		Result *struct {
			AgentInfo struct {
				Version string `json:"version"`
			} `json:"agentInfo"`
		} `json:"result"`
	}
	_, err := c.Run(ctx, probe.Run{
		Input:  `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{}}}` + "\n",
		Enough: func(line []byte) bool { return jsonl.Unmarshal(line, &reply) == nil && reply.Result != nil },
	})
	if err != nil {
		return "", err
	}
	if reply.Result == nil {
		return "", fmt.Errorf("%s exited without answering the handshake", filepath.Base(c.Path))
	}
	return probe.FindVersion(reply.Result.AgentInfo.Version), nil
}
