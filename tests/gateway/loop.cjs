// A tool loop on OpenAI's Node SDK, for each case that argv lists. Prints what each one saw.
const { OpenAI } = require("openai");

const { baseURL, parameters, cases } = JSON.parse(process.argv[2]);
const client = new OpenAI({ baseURL, apiKey: "a-dummy-key", maxRetries: 0 });
const ask = { role: "user", content: "Weather?" };

async function chat(model, stream, seen) {
  const tools = [{ type: "function", function: { name: "weather", parameters } }];
  const request = { model, tools, messages: [ask] };
  for (;;) {
    const reply = await (stream
      ? client.chat.completions.stream(request).finalChatCompletion()
      : client.chat.completions.create(request));
    const { message } = reply.choices[0];
    if (!message.tool_calls?.length) return message.content;
    request.messages.push(message);
    for (const call of message.tool_calls) {
      seen.push(JSON.parse(call.function.arguments));
      request.messages.push({ role: "tool", tool_call_id: call.id, content: "Sun" });
    }
  }
}

async function responses(model, stream, seen) {
  const request = { model, tools: [{ type: "function", name: "weather", parameters }], input: [ask] };
  for (;;) {
    const reply = await (stream
      ? client.responses.stream(request).finalResponse()
      : client.responses.create(request));
    const calls = reply.output.filter((item) => item.type === "function_call");
    if (!calls.length) return reply.output_text;
    request.input.push(...reply.output);
    for (const call of calls) {
      seen.push(JSON.parse(call.arguments));
      request.input.push({ type: "function_call_output", call_id: call.call_id, output: "Sun" });
    }
  }
}

(async () => {
  const results = [];
  for (const [api, model, stream] of cases) {
    const seen = [];
    results.push([await { chat, responses }[api](model, stream, seen), seen]);
  }
  console.log(JSON.stringify(results));
})();
