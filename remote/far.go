package remote

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/jsonl"
	"github.com/agentrunner/agentrunner/internal/rpc"
	"github.com/agentrunner/agentrunner/internal/serve"
)

// The files named far are the end of a connection that is beside the agent.

// Serve is "agentrunner serve" as a function. It answers a [Provider], or any client of
// the Agent Client Protocol, on in and out. It returns nil when in ends, and an error
// if ctx ends or the connection fails first. Its agents have ended by then. It closes
// neither stream, so a read or a write that is blocked may outlast it.
//
// Conversations start from defaults, whose handlers are not used. They run in
// defaults.Pool, or else in a pool of their own. A [Provider] always sets the access
// level, StartTimeout and IdleTimeout. Its other options replace the defaults where they
// are set, and add to those that are lists of folders, skills, servers, variables or extra
// arguments. The defaults' TrustProject holds only in their Dir.
//
// The defaults are no limit on a client: it can do all that this process can.
func Serve(ctx context.Context, in io.Reader, out io.Writer, defaults agentrunner.Options) error {
	ctx, end := context.WithCancelCause(ctx)
	f := &farSide{life: ctx, end: end, in: &watchedReader{in: in}}
	err := serve.Serve(ctx, f.in, out, defaults, f.greet, serve.Plain)
	end(nil)
	f.watching.Wait()
	f.files.remove()
	return err
}

// A farSide is the dialect in which the server speaks to a [Provider].
type farSide struct {
	life     context.Context
	end      context.CancelCauseFunc
	in       *watchedReader
	server   *serve.Server // set by the handshake
	watching sync.WaitGroup

	files     receivedFiles
	exchanges exchanges
}

// greet takes a client that names a version. The host judges whether the two fit.
func (f *farSide) greet(s *serve.Server, params json.RawMessage) (serve.Dialect, any, error) {
	if jsonl.Decode[handshake](params).Meta.Version == 0 {
		return nil, nil, nil
	}
	f.server = s
	s.NotifyNow(methodPing, nothing{}) // a banner that lacks its line ending spoils this, and not the reply
	f.watching.Go(func() {
		if f.in.fallsSilent(f.life.Done(), func() { s.NotifyNow(methodPing, nothing{}) }) {
			f.end(errSilent("the host"))
		}
	})
	return f, newHandshake(), nil
}

func (f *farSide) Notification(string, []byte) {}

func (f *farSide) Error(err error) error {
	failure, typed := errors.AsType[*agentrunner.Error](err)
	if !typed {
		failure = agentrunner.Errorf(agentrunner.ErrProvider, "the far side failed: %w", err)
	}
	failure = f.blame(failure)
	data, _ := jsonl.Marshal(failure) // it has only strings, numbers and a time
	return &rpc.Error{Code: codeFailure, Message: string(failure.Kind), Data: data}
}

// blame turns the cancel with which the server ends into what it is to the host: a lost connection.
func (f *farSide) blame(failure *agentrunner.Error) *agentrunner.Error {
	if failure.Kind != agentrunner.ErrCanceled || f.life.Err() == nil {
		return failure
	}
	if silence, ok := errors.AsType[*agentrunner.Error](context.Cause(f.life)); ok {
		return silence
	}
	return agentrunner.Errorf(agentrunner.ErrCrashed, "agentrunner on the far side was stopped")
}

func (f *farSide) Request(req rpc.Request) rpc.Responder {
	switch req.Method {
	case methodSteer, methodSetAccess, methodConfigure, methodModels, methodCommands, methodAccount, methodRewind, methodCall:
		c, err := f.server.Conversation(req.Params)
		if err != nil {
			return serve.Reply(nil, err)
		}
		return respond(req, func(ctx context.Context, params conversationParams) (any, error) {
			return c.Translator.(*farConversation).answer(ctx, req.Method, params)
		})
	case methodListModels, methodListSessions, methodHistory, methodRenameSession, methodDeleteSession:
		return respond(req, func(ctx context.Context, params archiveParams) (any, error) {
			return f.useArchive(ctx, req.Method, params)
		})
	case methodDetect:
		return respond(req, f.detect)
	case methodWriteFile:
		return respond(req, func(_ context.Context, part filePart) (any, error) { return nothing{}, f.files.write(part) })
	case methodHTTPPart:
		return respond(req, func(ctx context.Context, part httpPart) (any, error) {
			return nothing{}, f.exchanges.deliver(ctx, part)
		})
	}
	return nil
}

// respond returns what decodes a request's parameters and passes them to answer.
func respond[Params any](req rpc.Request, answer func(context.Context, Params) (any, error)) rpc.Responder {
	return func(ctx context.Context) (any, error) {
		params, err := serve.Decode[Params](req.Params)
		if err != nil {
			return nil, err
		}
		return answer(ctx, params)
	}
}

func (f *farSide) useArchive(ctx context.Context, method string, params archiveParams) (any, error) {
	opts, err := f.options(params.Options)
	if err != nil {
		return nil, err
	}
	switch method {
	case methodListModels:
		return agentrunner.ListModels(ctx, opts)
	case methodListSessions:
		return agentrunner.ListSessions(ctx, opts)
	case methodRenameSession:
		return nothing{}, agentrunner.RenameSession(ctx, opts, params.Title)
	case methodDeleteSession:
		return nothing{}, agentrunner.DeleteSession(ctx, opts)
	}
	history, err := agentrunner.History(ctx, opts)
	for _, e := range history { // together they may be too long for a line
		f.server.Notify(ctx, methodEvent, notification{Event: e, Origin: fromHistory})
	}
	return nothing{}, err
}
