package fake

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// A dialect is one protocol's words. See [Turn.Fill] for the names in them.
type dialect struct {
	accept, begin, delta, whole string
	toolStart, toolEnd          string
	ask, allowed, steered       string
	done, aborted, failed       string

	read  func(line string) Message
	reply func(to Message, result string) string
	// answer returns the reply to a routine message. The agent's mutex is held.
	answer func(a *Agent, m Message) string
}

var dialects = map[string]*dialect{ACP: acpDialect(), Claude: claudeDialect(), Codex: codexDialect(), Pi: piDialect()}

// steer queues m for the running turn, and reports whether there is one.
func (a *Agent) steer(m Message) bool {
	if len(a.live) > 0 {
		a.live[0].steers = append(a.live[0].steers, m)
	}
	return len(a.live) > 0
}

type rpcParams struct {
	Prompt, Input []struct{ Text string }
	ClientID      json.RawMessage `json:"clientUserMessageId"`
}

func readRPC(kinds map[string]Kind) func(string) Message {
	return func(line string) Message {
		in := Decode[struct {
			Method                    string
			ID, Params, Result, Error json.RawMessage
		}](line)
		m := Message{Kind: kinds[in.Method], Method: in.Method, ID: string(in.ID), Params: in.Params, Answer: string(in.Result) + string(in.Error)}
		params := Decode[rpcParams](in.Params)
		if blocks := append(params.Prompt, params.Input...); len(blocks) > 0 {
			m.Text = blocks[0].Text
		}
		return m
	}
}

// Result returns a JSON-RPC reply to m, or nothing if m is a notification.
func (m Message) Result(result string) string {
	if m.ID == "" {
		return ""
	}
	return `{"jsonrpc":"2.0","id":` + m.ID + `,"result":` + result + `}`
}

// Refusal returns a JSON-RPC error reply to m.
func (m Message) Refusal(code int, message string) string {
	return `{"jsonrpc":"2.0","id":` + m.ID + `,"error":{"code":` + strconv.Itoa(code) + `,"message":` + Quote(message) + `}}`
}

// Update returns an ACP session/update with the given fields.
func Update(session, fields string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + session + `","update":{` + fields + `}}}`
}

func acpDialect() *dialect {
	return &dialect{
		delta:     Update(SessionID, `"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":$TEXT}`),
		toolStart: Update(SessionID, `"sessionUpdate":"tool_call","toolCallId":"$TOOL","title":"bash","kind":"execute","status":"pending","rawInput":{"command":$TEXT}`),
		toolEnd:   Update(SessionID, `"sessionUpdate":"tool_call_update","toolCallId":"$TOOL","status":"completed","content":[{"type":"content","content":{"type":"text","text":$TEXT}}]`),
		ask: `{"jsonrpc":"2.0","id":0,"method":"session/request_permission","params":{"sessionId":"$SESSION","toolCall":{"toolCallId":"$TOOL"},"options":[` +
			`{"optionId":"no","kind":"reject_once","name":"a"},{"optionId":"always","kind":"allow_always","name":"b"},{"optionId":"yes","kind":"allow_once","name":"c"}]}}`,
		allowed: `"optionId":"yes"`,
		done:    `{"jsonrpc":"2.0","id":$ID,"result":{"stopReason":"end_turn"}}`,
		aborted: `{"jsonrpc":"2.0","id":$ID,"result":{"stopReason":"cancelled"}}`,
		failed:  `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32603,"message":"Internal error","data":{"details":$ERROR}}}`,
		reply:   Message.Result,
		read:    readRPC(map[string]Kind{"": Reply, "initialize": Hello, "session/load": Resume, "session/prompt": Prompt, "session/cancel": Interrupt}),
		answer: func(_ *Agent, m Message) string {
			if m.Kind == Hello {
				return m.Result(`{"protocolVersion":1,"agentCapabilities":{"loadSession":true,"mcpCapabilities":{"http":true}},"agentInfo":{"name":"fake","version":"` + Version + `"}}`)
			}
			return m.Result(`{"sessionId":"` + SessionID + `"}`)
		},
	}
}

// Notification returns a Codex notification about the turn, with more fields.
func Notification(method, fields string) string {
	return `{"method":"` + method + `","params":{"threadId":"$SESSION","turnId":"$TURN",` + fields + `}}`
}

func codexDialect() *dialect {
	completed := func(fields string) string {
		return Notification("turn/completed", `"turn":{"id":"$TURN",`+fields+`}`)
	}
	return &dialect{
		accept:    `{"id":$ID,"result":{"turn":{"id":"$TURN","status":"inProgress"}}}`,
		begin:     Notification("turn/started", `"turn":{"id":"$TURN","status":"inProgress"}`),
		delta:     Notification("item/agentMessage/delta", `"itemId":"$MESSAGE","delta":$TEXT`),
		whole:     Notification("item/completed", `"item":{"type":"agentMessage","id":"$MESSAGE","text":$TEXT}`),
		toolStart: Notification("item/started", `"item":{"type":"commandExecution","id":"$TOOL","command":$TEXT,"status":"inProgress"}`),
		toolEnd:   Notification("item/completed", `"item":{"type":"commandExecution","id":"$TOOL","status":"completed","exitCode":0,"aggregatedOutput":$TEXT}`),
		ask:       `{"id":0,"method":"item/commandExecution/requestApproval","params":{"threadId":"$SESSION","turnId":"$TURN","itemId":"$TOOL","command":$TEXT}}`,
		allowed:   `"decision":"accept"`,
		steered: Notification("item/started", `"item":{"type":"userMessage","id":"u","clientId":$STEER}`) + "\n" +
			Notification("item/started", `"item":{"type":"reasoning","id":"r"}`),
		done:    completed(`"status":"completed"`),
		aborted: completed(`"status":"interrupted"`),
		failed:  completed(`"status":"failed","error":{"message":$ERROR,"codexErrorInfo":{"httpConnectionFailed":{"httpStatusCode":$STATUS}}}`),
		reply:   Message.Result,
		read: readRPC(map[string]Kind{
			"": Reply, "initialize": Hello, "thread/resume": Resume, "turn/start": Prompt, "turn/steer": Steer, "turn/interrupt": Interrupt,
		}),
		answer: func(a *Agent, m Message) string {
			switch m.Method {
			case "initialize":
				return m.Result(`{"userAgent":"fake/` + Version + ` (test)"}`)
			case "thread/start", "thread/resume":
				return m.Result(`{"thread":{"id":"` + SessionID + `"},"model":"fake"}`)
			case "thread/backgroundTerminals/clean":
				a.Send(a.tool)
				a.tool = ""
			case "turn/steer":
				if !a.steer(Message{ID: string(Decode[rpcParams](m.Params).ClientID), Text: m.Text}) {
					return m.Refusal(-32600, "no active turn to steer")
				}
			}
			return m.Result(`{}`)
		},
	}
}

// ClaudeResult returns the lines that end a turn of Claude's with these fields.
func ClaudeResult(fields string) string {
	return `{"type":"result",` + fields + `,"user_message_uuids":[$ID],"session_id":"$SESSION","duration_ms":1,"duration_api_ms":1,"num_turns":1}` + "\n" +
		`{"type":"command_lifecycle","command_uuid":$ID,"state":"completed"}` + "\n" +
		`{"type":"system","subtype":"session_state_changed","state":"idle"}`
}

func claudeDialect() *dialect {
	assistant := func(block string) string {
		return `{"type":"assistant","message":{"id":"$MESSAGE","role":"assistant","model":"fake","content":[` + block + `]},"parent_tool_use_id":null}`
	}
	return &dialect{
		accept: `{"type":"command_lifecycle","command_uuid":$ID,"state":"queued"}`,
		begin: `{"type":"system","subtype":"session_state_changed","state":"running"}` + "\n" +
			`{"type":"command_lifecycle","command_uuid":$ID,"state":"started"}`,
		delta: `{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":$TEXT}},` +
			`"session_id":"$SESSION","parent_tool_use_id":null,"uuid":"$SESSION","api_message_id":"$MESSAGE"}`,
		whole:     assistant(`{"type":"text","text":$TEXT}`),
		toolStart: assistant(`{"type":"tool_use","id":"$TOOL","name":"Bash","input":{"command":$TEXT}}`),
		toolEnd:   `{"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"$TOOL","content":$TEXT}]},"parent_tool_use_id":null}`,
		ask:       `{"type":"control_request","request_id":"ask-$TURN-$TOOL","request":{"subtype":"can_use_tool","tool_name":"Bash","tool_use_id":"$TOOL","input":{"command":$TEXT}}}`,
		allowed:   `"behavior":"allow"`,
		done:      ClaudeResult(`"subtype":"success","is_error":false`),
		aborted:   ClaudeResult(`"subtype":"error_during_execution","is_error":true,"terminal_reason":"aborted_streaming"`),
		failed: `{"type":"assistant","error":"unknown","is_api_error_message":true,"message":{"id":"e","model":"<synthetic>","content":[{"type":"text","text":$ERROR}]}}` + "\n" +
			ClaudeResult(`"subtype":"success","is_error":true,"terminal_reason":"api_error","api_error_status":$STATUS,"result":$ERROR`),
		read: func(line string) Message {
			in := Decode[struct {
				Type      string
				UUID      json.RawMessage
				RequestID json.RawMessage `json:"request_id"`
				Request   struct{ Subtype string }
				Message   struct{ Content string }
			}](line)
			method := cmp.Or(in.Request.Subtype, in.Type)
			kinds := map[string]Kind{"control_response": Reply, "initialize": Hello, "user": Prompt, "interrupt": Interrupt}
			return Message{Kind: kinds[method], Method: method, ID: cmp.Or(string(in.RequestID), string(in.UUID)), Text: in.Message.Content}
		},
		reply: func(to Message, result string) string {
			return `{"type":"control_response","response":{"subtype":"success","request_id":` + to.ID + `,"response":` + result + `}}`
		},
		answer: func(a *Agent, m Message) string {
			if m.Kind == Hello {
				return a.wire.reply(m, `{"claude_code_version":"`+Version+`","settings_applied":true,"mcp_servers_applied":true}`)
			}
			return a.wire.reply(m, `{}`)
		},
	}
}

// PiEnd returns the lines that end a run of pi's with a message of these fields.
func PiEnd(fields string) string {
	return `{"type":"message_end","message":{"role":"assistant",` + fields + `}}` + "\n" + `{"type":"agent_settled"}`
}

func piDialect() *dialect {
	return &dialect{
		accept:    `{"id":$ID,"type":"response","command":"prompt","success":true,"data":{"disposition":"started"}}`,
		begin:     `{"type":"agent_start"}`,
		delta:     `{"type":"message_update","usage":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"totalTokens":0},"assistantMessageEvent":{"type":"text_delta","contentIndex":0,"delta":$TEXT}}`,
		whole:     `{"type":"message_end","message":{"role":"assistant","content":[{"type":"text","text":$TEXT}],"stopReason":"stop"}}`,
		toolStart: `{"type":"message_end","message":{"role":"assistant","stopReason":"toolUse"}}` + "\n" + `{"type":"tool_execution_start","toolCallId":"$TOOL","toolName":"bash","args":{"command":$TEXT}}`,
		toolEnd:   `{"type":"tool_execution_end","toolCallId":"$TOOL","toolName":"bash","result":{"content":[{"type":"text","text":$TEXT}]},"isError":false}`,
		ask:       `{"type":"extension_ui_request","id":"ask","method":"input","title":"agentrunner.permit","placeholder":$INPUT}`,
		allowed:   `"value":"allow"`,
		steered:   `{"type":"message_end","message":{"role":"user","content":[{"type":"text","text":$TEXT}]}}`,
		done:      PiEnd(`"stopReason":"stop"`),
		aborted:   PiEnd(`"stopReason":"aborted"`),
		failed:    PiEnd(`"stopReason":"error","errorMessage":$ERROR`),
		read: func(line string) Message {
			in := Decode[struct {
				ID            json.RawMessage
				Type, Message string
			}](line)
			kinds := map[string]Kind{"extension_ui_response": Reply, "get_state": Hello, "prompt": Prompt, "steer": Steer, "abort": Interrupt}
			return Message{Kind: kinds[in.Type], Method: in.Type, ID: string(in.ID), Text: in.Message}
		},
		reply: func(to Message, result string) string {
			return `{"id":` + to.ID + `,"type":"response","command":"` + to.Method + `","success":true,"data":` + result + `}`
		},
		answer: func(a *Agent, m Message) string {
			data := `{}`
			switch m.Method {
			case "get_state":
				a.Send(`{"type":"extension_ui_request","id":"x","method":"setStatus","statusKey":"agentrunner","statusText":` + Quote(`{"type":"ready","version":"`+Version+`"}`) + `}`)
				data = `{"sessionId":"` + SessionID + `"}`
			case "steer":
				a.steer(m)
				a.queued = append(a.queued, Quote(m.Text))
			case "clear_queue":
				for _, t := range a.live {
					t.steers = nil
				}
				data, a.queued = `{"steering":[`+strings.Join(a.queued, ",")+`]}`, nil
			}
			return a.wire.reply(m, data)
		},
	}
}
