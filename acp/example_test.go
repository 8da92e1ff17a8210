package acp_test

import (
	"context"
	"fmt"

	"github.com/agentrunner/agentrunner/acp"
	"github.com/agentrunner/agentrunner/internal/fake"
)

func ExampleClient() {
	// In a real program these are the stdout and the stdin of a process.
	pipes := fake.NewServer(turns(func(c *call) {
		says(c.Ask("session/request_permission", permission(`"title":"Run the tests"`, allOptions)))(c)
	})).Dial()

	client := acp.NewClient(pipes, acp.Handler{
		Update: func(u *acp.Update) { fmt.Println(u.SessionID, u.Type, u.Content.Text()) },
		Permission: func(_ context.Context, req *acp.PermissionRequest) acp.PermissionResult {
			fmt.Println("allowing:", req.ToolCall.Title)
			return req.Pick(acp.AllowOnce)
		},
	})
	defer client.Close()

	ctx := context.Background()
	if _, err := client.Initialize(ctx, nil); err != nil {
		fmt.Println(err)
		return
	}
	session, err := client.NewSession(ctx, acp.SessionRequest{Dir: "/project"})
	if err != nil {
		fmt.Println(err)
		return
	}
	result, err := client.Prompt(ctx, session.ID, acp.Block{Type: "text", Text: "Test it."})
	fmt.Println(result.StopReason, err)
	// Output:
	// allowing: Run the tests
	// s agent_message_chunk {"outcome":{"outcome":"selected","optionId":"yes"}}
	// end_turn <nil>
}
