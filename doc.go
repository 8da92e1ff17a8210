// Package agentrunner drives the coding-agent CLIs on a user's machine and
// turns what they do into one channel of [CodingAgentEvent].
//
// [Run] sends one prompt and waits for the answer, [Stream] shows the turn as
// it happens, and [NewRunner] keeps an agent warm for a conversation. Package
// providers has the agents themselves, and finds the ones that are installed.
//
// With the zero [Access] an agent can read and search, and changes nothing.
//
// # Event rules
//
// These hold for every provider:
//
//  1. A turn ends with exactly one done or error event, once the agent has
//     settled, and then the channel closes.
//  2. Each tool_start and thinking_start gets its end before that, also on a
//     cancel or a crash. No update comes without a start.
//  3. Text comes once and in order. Banners, retry notices and error messages
//     are never answer text.
//  4. A failure is never done. An unknown message or field is never a failure.
//  5. Nothing of one turn, its cancel included, reaches the next.
//
// # Adding an agent
//
// An agent that speaks the Agent Client Protocol needs only an acp.Provider
// literal. Any other implements [Provider] and [Agent]. Programs that only run
// agents never use those, nor [Host], [Launch] and [Turn].
package agentrunner
