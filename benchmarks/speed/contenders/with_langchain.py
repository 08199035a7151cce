"""LangChain's chat models with `bind_tools`, which spares it the agent's graph."""

import json

from contenders.hand_loop import HandLoop
from langchain_core.messages import HumanMessage, ToolMessage
from scenario import KEY, MAX_TOKENS, MODELS


class client(HandLoop):
    def __init__(self, dialect, url, functions, is_async=False):
        super().__init__(functions)
        options = {"base_url": url, "api_key": KEY, "max_tokens": MAX_TOKENS}
        if dialect == "anthropic":
            from langchain_anthropic import ChatAnthropic as Model
        elif dialect == "gemini":
            from langchain_google_genai import ChatGoogleGenerativeAI as Model
        else:
            from langchain_openai import ChatOpenAI as Model

            options["use_responses_api"] = dialect == "openai-responses"
        self.model = Model(model=MODELS[dialect], **options).bind_tools(self.declarations)
        self.send = self.model.ainvoke if is_async else self.model.invoke

    def user(self, text):
        return HumanMessage(text)

    def read(self, reply):
        return [reply], reply.text, [(c["id"], c["name"], c["args"]) for c in reply.tool_calls]

    def events(self, messages):
        return self.model.stream(messages)

    def streamed(self, events):
        first, *rest = events
        return self.read(first + rest)  # Adding them one by one would be quadratic.

    def results(self, done):
        return [ToolMessage(json.dumps(v), tool_call_id=id, name=name) for id, name, v in done]
