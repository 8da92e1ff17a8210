// Package apierrors lists what the APIs of model vendors and local servers answer
// when they refuse a request, and what a host must be told of each. Only tests
// use it.
package apierrors

import "github.com/agentrunner/agentrunner"

// A Refusal is one HTTP error of a model's API.
type Refusal struct {
	Name   string
	Status int
	Body   string

	Kind      agentrunner.ErrorKind
	Retryable bool
}

// All returns every refusal.
func All() (all []Refusal) {
	add := func(kind agentrunner.ErrorKind, retryable bool, answers []answer) {
		for _, a := range answers {
			all = append(all, Refusal{Name: a.name, Status: a.status, Body: a.body, Kind: kind, Retryable: retryable})
		}
	}
	add(agentrunner.ErrAuth, false, badKey())
	add(agentrunner.ErrInvalidOptions, false, unknownModel())
	add(agentrunner.ErrProvider, false, badRequest())
	add(agentrunner.ErrProvider, true, outage())
	add(agentrunner.ErrRateLimited, true, tooFast())
	add(agentrunner.ErrRateLimited, false, spent())
	add(agentrunner.ErrContextExceeded, false, tooLong())
	return all
}

type answer struct {
	name   string
	status int
	body   string
}

func badKey() []answer {
	return []answer{
		{"anthropic-key", 401, `{"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}`},
		{"openai-key", 401, `{"error":{"message":"Incorrect API key provided: sk-ab***yz.","type":"invalid_request_error","param":null,"code":"invalid_api_key"}}`},
		{"google-key", 400, `{"error":{"code":400,"message":"API key not valid. Please pass a valid API key.","status":"INVALID_ARGUMENT"}}`},
	}
}

func unknownModel() []answer {
	return []answer{
		{"anthropic-model", 404, `{"type":"error","error":{"type":"not_found_error","message":"model: claude-nine"}}`},
		{"openai-model", 404, `{"error":{"message":"The model ` + "`gpt-nine`" + ` does not exist or you do not have access to it.","type":"invalid_request_error","param":null,"code":"model_not_found"}}`},
		{"google-model", 404, `{"error":{"code":404,"message":"models/gemini-nine is not found for API version v1beta, or is not supported for generateContent.","status":"NOT_FOUND"}}`},
		{"openrouter-model", 400, `{"error":{"message":"acme/nine is not a valid model ID","code":400}}`},
		{"ollama-model", 404, `{"error":{"message":"model \"llama9\" not found, try pulling it first","type":"api_error","param":null,"code":null}}`},
	}
}

func badRequest() []answer {
	return []answer{
		{"openai-parameter", 400, `{"error":{"message":"Unsupported parameter: 'temperature' is not supported with this model.","type":"invalid_request_error","param":"temperature","code":"unsupported_parameter"}}`},
		{"ollama-tools", 400, `{"error":{"message":"registry.ollama.ai/library/gemma3:latest does not support tools","type":"api_error","param":null,"code":null}}`},
	}
}

func outage() []answer {
	return []answer{
		{"anthropic-overloaded", 529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`},
		{"openai-server", 500, `{"error":{"message":"The server had an error while processing your request. Sorry about that!","type":"server_error","param":null,"code":null}}`},
		{"google-overloaded", 503, `{"error":{"code":503,"message":"The model is overloaded. Please try again later.","status":"UNAVAILABLE"}}`},
		{"llamacpp-loading", 503, `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`},
	}
}

// googleQuota opens Google's message for every limit, however soon it lifts. Its
// first sentence is also OpenAI's for an account with no credit.
const googleQuota = `You exceeded your current quota, please check your plan and billing details. ` +
	`For more information on this error, head to: https://ai.google.dev/gemini-api/docs/rate-limits.\n` +
	`* Quota exceeded for metric: generativelanguage.googleapis.com/`

func tooFast() []answer {
	return []answer{
		{"anthropic-minute", 429, `{"type":"error","error":{"type":"rate_limit_error","message":"This request would exceed the rate limit for your organization of 30,000 input tokens per minute."}}`},
		{"openai-minute", 429, `{"error":{"message":"Rate limit reached for gpt-4o in organization org-x on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000. Please try again in 2s.","type":"tokens","param":null,"code":"rate_limit_exceeded"}}`},
		{"google-minute", 429, `{"error":{"code":429,"message":"` + googleQuota + `generate_content_free_tier_requests, limit: 10\nPlease retry in 20.04s.","status":"RESOURCE_EXHAUSTED","details":[` +
			`{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPerMinutePerProjectPerModel-FreeTier"}]},` +
			`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"20s"}]}}`},
		{"google-busy", 429, `{"error":{"code":429,"message":"Resource has been exhausted (e.g. check quota).","status":"RESOURCE_EXHAUSTED"}}`},
	}
}

func spent() []answer {
	return []answer{
		{"anthropic-credit", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits."}}`},
		{"anthropic-spend-limit", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"You have reached your specified API usage limits. You will regain access on 2026-11-01 at 00:00 UTC."}}`},
		{"openai-quota", 429, `{"error":{"message":"You exceeded your current quota, please check your plan and billing details.","type":"insufficient_quota","param":null,"code":"insufficient_quota"}}`},
		{"chatgpt-plan", 429, `{"error":{"type":"usage_limit_reached","message":"The usage limit has been reached","plan_type":"plus","resets_in_seconds":7140}}`},
		{"openrouter-credit", 402, `{"error":{"message":"This request requires more credits, or fewer max_tokens. You requested up to 65536 tokens, but can only afford 3395.","code":402}}`},
		{"google-day", 429, `{"error":{"code":429,"message":"` + googleQuota + `generate_requests_per_model_per_day, limit: 250","status":"RESOURCE_EXHAUSTED","details":[` +
			`{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]}]}}`},
		{"google-no-quota", 429, `{"error":{"code":429,"message":"` + googleQuota + `generate_content_free_tier_requests, limit: 0, model: gemini-2.5-pro\nPlease retry in 20.04s.","status":"RESOURCE_EXHAUSTED"}}`},
	}
}

func tooLong() []answer {
	return []answer{
		{"anthropic-context", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 213462 tokens > 200000 maximum"}}`},
		{"openai-context", 400, `{"error":{"message":"Your input exceeds the context window of this model. Please adjust your input and try again.","type":"invalid_request_error","param":"input","code":"context_length_exceeded"}}`},
		{"google-context", 400, `{"error":{"code":400,"message":"The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).","status":"INVALID_ARGUMENT"}}`},
		{"openrouter-context", 400, `{"error":{"message":"This endpoint's maximum context length is 131072 tokens. However, you requested about 132463 tokens.","code":400}}`},
		{"llamacpp-context", 400, `{"error":{"code":400,"message":"the request exceeds the available context size. try increasing the context size or enable context shift","type":"exceed_context_size_error","n_prompt_tokens":14429,"n_ctx":8192}}`},
		{"llamacpp-context-500", 500, `{"error":{"code":500,"message":"the request exceeds the available context size. try increasing the context size or enable context shift","type":"exceed_context_size_error","n_prompt_tokens":1407,"n_ctx":256}}`},
		{"vllm-context", 400, `{"object":"error","message":"This model's maximum context length is 32768 tokens. However, you requested 40000 tokens.","type":"BadRequestError","param":null,"code":400}`},
		{"lmstudio-context", 400, `{"error":"The number of tokens to keep from the initial prompt is greater than the context length. Try to load the model with a larger context length, or provide a shorter input"}`},
	}
}
