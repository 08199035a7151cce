import pytest

from tests.audit.samples import codes, target
from toolwire import InputError

SCHEMA = '{"type": "object", "properties": {"a": {"type": "string"}}}'
CHAT = '{"type": "function", "function": {"name": "t", "parameters": SCHEMA}}'
ASK = 'client.chat.completions.create(model="m", messages=history, '


@pytest.fixture
def read(tmp_path):
    def run(code, to="anthropic"):
        (tmp_path / "app.py").write_text(code.replace("SCHEMA", SCHEMA), encoding="utf-8")
        return target(tmp_path / "app.py", to)

    return run


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("r.choices[0].message.tool_calls", ["reply-shape"]),
        ("r['choices'][0]['message']", ["reply-shape"]),
        ("json.loads(call.function.arguments)", ["parses-arguments"]),
        ("json.loads(call['function'].get('arguments') or '{}')", ["parses-arguments"]),
        ("raw = item.arguments; json.loads(raw)", ["parses-arguments"]),
        ("r.content[0].text", ["first-part-only"]),
        ("import anthropic; block = r.content[0]", ["first-part-only"]),
        ("r.candidates[0].content.parts[0].text", ["first-part-only", "reply-shape"]),
        ("parts = c.content.parts; parts[0].function_call", ["first-part-only"]),
        ("m.tool_calls[0].function", ["first-part-only"]),
        ("call.id.startswith('call_')", ["id-prefix"]),
        ("call_id.startswith(('toolu_', 'x'))", ["id-prefix"]),
        ("call.id[:5] == 'call_'", ["id-prefix"]),
        ("re.match(r'^call_\\w+', call['id'])", ["id-prefix"]),
        ("choice.finish_reason == 'tool_calls'", ["finish-reason"]),
        ("why = r.stop_reason; why in ('tool_use',)", ["finish-reason"]),
        ("match r.stop_reason:\n case 'end_turn': pass", ["finish-reason"]),
        ("block.type == 'tool_use'", ["reply-shape"]),
        ("{'role': 'tool', 'tool_call_id': i, 'content': c}", ["result-shape"]),
        ("Part.from_function_response(name=n, response=r)", ["result-shape"]),
        ("import openai; path.parts[0]; parts = s.split(); parts[0]", []),
        ("import openai; random.choices(xs)[0]; json.loads(line)", []),
        ("field.choices[0]; page.content[0]", []),
        ("name.startswith('call_'); user.id == 'call_center'", []),
        ("'r.choices[0].message'  # json.loads(call.function.arguments)", []),
        ("for block in r.content: print(block.text, r.stop_reason)", []),
    ],
)
def test_code_that_assumes_one_vendor(read, code, expected):
    found = [f for f in read(f"\n{code}\n").findings if f.code != "unread-code"]
    assert sorted(f.code for f in found) == expected
    assert all(f.line == 2 and f.path.endswith("app.py:2") for f in found)


def test_a_habit_is_no_warning_on_its_own_vendor(read):
    code = "r.stop_reason == 'tool_use'\nr.content[0].text"
    assert codes(read(code, "anthropic"), "warning") == ["first-part-only"]
    assert codes(read(code, "gemini"), "warning") == ["finish-reason", "first-part-only"]


@pytest.mark.parametrize(
    ("code", "names", "unread"),
    [
        (f"TOOLS = [{CHAT}]", ["t"], 0),
        (f"T = {CHAT}\nALL = [T] + [*()]\n{ASK}tools=ALL)", ["t"], 0),
        (f"kw = dict(tools=[{CHAT}])\n{ASK}**kw)", ["t"], 0),
        ('S = SCHEMA\n[dict(name="t", description=f"{x}", input_schema={**S})]', ["t"], 0),
        (
            'types.FunctionDeclaration(name="t", parameters=types.Schema(type=types.Type.OBJECT, '
            'properties={"a": types.Schema(type="NUMBER", minimum=-1)}))',
            ["t"],
            0,
        ),
        (
            'D = {"name": "t", "parameters": SCHEMA}\nc.models.generate_content(model="m", '
            "config=types.GenerateContentConfig(tools=[types.Tool(function_declarations=[D])]))",
            ["t"],
            0,
        ),
        (f'A = [{CHAT}]\nB = [{{"name": "t", "input_schema": SCHEMA}}]', ["t"], 0),
        (f"class A:\n ts = [{CHAT}]\n def f(self): {ASK}tools=self.ts)", ["t"], 0),
        (f"ts = [{CHAT}]\nclass A:\n def f(self): self.ts = ts; {ASK}tools=self.ts)", ["t"], 0),
        (f"class A:\n ts = []\n def f(self): self.ts.append(x); {ASK}tools=self.ts)", [], 1),
        (f"class A:\n ts = []\n def f(self): {ASK}tools=ts)", [], 1),
        (f"{ASK}tools=[{CHAT}, make()])", ["t"], 1),
        (f"ts = []\nts.append({CHAT})\n{ASK}tools=ts)", ["t"], 1),
        (f"tools = [{CHAT}]\ndef f(tools): {ASK}tools=tools)", ["t"], 1),
        ('{"name": "t", "description": "d", "input_schema": M.model_json_schema()}', [], 1),
        (f'{ASK}tools=x, tool_choice={{"type": "function", "function": {{"name": "t"}}}})', [], 1),
        ("@toolwire.tool\ndef t(): ...", [], 1),
        ("FunctionDeclaration.from_callable(callable=f)", [], 1),
        ('{"name": "svm", "parameters": {"C": 1}}\nsms.messages.create(to=x)', [], 1),
        (f"a = b\nb = a\nc = [*c]\n{ASK}tools=a)", [], 1),
    ],
)
def test_declarations_are_read_or_said_to_be_unread(read, code, names, unread):
    found = read(code)
    assert sorted({each.tool for each in found.declarations}) == names
    assert (found.verdict, codes(found).count("unread-code")) == ("ship", unread)


@pytest.mark.parametrize(
    ("code", "features"),
    [
        ("c.responses.create(model=m, input=x, previous_response_id=last.id)", ["server-state"]),
        ("c.responses.create(model=m, input=x, previous_response_id=None)", []),
        ("kw['previous_response_id'] = last\nc.responses.create(**kw)", ["server-state"]),
        ("ask(previous_response_id=last.id)", ["server-state"]),
        ("c.beta.threads.runs.create(thread_id=t, assistant_id=a)", ["server-state"]),
        ("ts.append({'type': 'computer_use_preview'})", ["computer_use_preview"]),
        ("stock.append({'type': 'computer'})", []),
        ("c.responses.create(model=m, tools=[{'type': 'file_search'}])", ["file_search"]),
        (
            f"[{CHAT}, {{'name': 't', 'description': 'Other', 'parameters': SCHEMA}}]",
            ["duplicate-name"],
        ),
    ],
)
def test_a_script_can_be_blocked(read, code, features):
    assert read(code).features == features


def test_a_gemini_config_gives_the_choice(read):
    found = read(
        "c.models.generate_content(model='m', contents=x, config=GenerateContentConfig("
        "temperature=0, tools=[Tool(function_declarations=[FunctionDeclaration(name='t')])], "
        "tool_config=ToolConfig(function_calling_config=FunctionCallingConfig(mode='ANY'))))",
        "openai-responses",
    )
    assert found.tool_choice.current == {"any": {"tool_choice": "required"}}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x = 1\ndef (", "line 2: this is not valid Python"),
        (
            "a0 = [1]\n"
            + "".join(f"a{n + 1} = [a{n}, a{n}]\n" for n in range(40))
            + f"{ASK}stop=a40)",
            "expand to more than",
        ),
        ("x = a" + ".b" * 20_000, "nested too deeply"),
    ],
    ids=["syntax", "expansion", "depth"],
)
def test_unreadable_files(read, code, words):
    with pytest.raises(InputError, match=words):
        read(code)
