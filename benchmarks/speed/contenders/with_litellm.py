"""LiteLLM: `completion` or `responses`, and for conversions its transformers called directly."""

from functools import partial

import litellm
from contenders.hand_loop import Chat, Responses
from scenario import KEY, MAX_TOKENS, MODELS

litellm.telemetry = False


def client(dialect, url, functions, is_async=False):
    options = {"model": f"{dialect.partition('-')[0]}/{MODELS[dialect]}", "api_key": KEY}
    options["api_base"] = f"{url}/v1beta" if dialect == "gemini" else url
    if dialect == "openai-responses":
        create = litellm.aresponses if is_async else litellm.responses
        return Responses(functions, partial(create, max_output_tokens=MAX_TOKENS, **options))
    create = litellm.acompletion if is_async else litellm.completion
    return Chat(functions, partial(create, max_tokens=MAX_TOKENS, **options))


def converter(source, target):
    model = MODELS[target]

    def given(payload):
        options = payload.copy()
        del options["messages"], options["model"]
        return options

    def mapped(config, payload):
        return config.map_openai_params(given(payload), {}, model, drop_params=False)

    if target == "openai-chat":
        from litellm.llms.anthropic.messages.adapters import transformation

        translate = transformation.LiteLLMAnthropicMessagesAdapter().translate_anthropic_to_openai
        return lambda payload: translate(payload)[0]
    if target == "openai-responses":
        from litellm.completion_extras.litellm_responses_transformation import transformation

        bridge = transformation.LiteLLMResponsesTransformationHandler()
        return lambda p: bridge.transform_request(model, p["messages"], given(p), {}, {}, None)
    if target == "anthropic":
        config = litellm.AnthropicConfig()
        return lambda p: config.transform_request(model, p["messages"], mapped(config, p), {}, {})
    from litellm.llms.vertex_ai.gemini.transformation import _transform_request_body as body

    config = litellm.GoogleAIStudioGeminiConfig()
    return lambda p: body(p["messages"], model, mapped(config, p), "gemini", {}, None)
