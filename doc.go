// Package agentrunner drives the coding-agent CLIs on a user's machine and
// turns what they do into one channel of [CodingAgentEvent].
//
// [Run] sends one prompt and waits for the answer, [Stream] shows the turn as
// it happens, and [NewRunner] keeps an agent warm for a conversation. Package
// providers has the agents themselves, and finds the ones that are installed.
//
// With the zero [Access] an agent can read and search its folder, and changes nothing.
//
// # For hosts
//
//   - To run a turn: [Run], [RunAs], [Stream], or [NewRunner] and its [Runner].
//   - To say how: [Options], [Access], [Budget], [WithImage], [WithFile], [AsPlan] and [AsCommand].
//   - What comes back: [CodingAgentEvent], [Result] and [Error].
//   - To decide for the user: [PermissionRequest] and [Decision], [QuestionRequest] and [Answer].
//   - To look around: [ListModels], [Capabilities], and a runner's [Status], [Account] and [Command] list.
//   - For many conversations at once: [NewPool].
//   - For an agent on another machine or in a container: package remote.
//   - For stored conversations: [ListSessions], [History], [RenameSession] and [DeleteSession].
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
// # For adapters
//
// An agent that speaks the Agent Client Protocol needs only an acp.Provider
// literal. The rest of this package is for those who adapt another protocol, and
// each name says so. A program that only runs agents never uses them.
//
//   - An adapter implements [Provider] and [Agent], and perhaps [ModelLister],
//     [Configurer], [AccessSetter], [CommandLister], [AccountReader], [Caller],
//     [FileTaker], [Rewinder], [Archive], [Renamer], [Deleter] and [Negotiator].
//   - It is given a [Host], and for each turn a [Turn], a [Prompt] with its
//     [Image] and [File] values, and any [Steer].
//   - It returns a [Launch], a [Session] and an [Outcome], or an error from
//     [Errorf] or [ModelError].
//   - To share a process in a pool, its launch has [Sharing] and its agent is a
//     [Leaver]. It is then given a [Seat].
package agentrunner
