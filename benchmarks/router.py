"""How often the router offers every needed tool, beside plain stemmed BM25, and what it costs.

    TOOLWIRE_CORPUS=... uv run --with bm25s --with PyStemmer python benchmarks/router.py

The ranking was tuned on the even-numbered prompts only, so the odd-numbered ones are the test.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import bm25s
import Stemmer

import toolwire as tw
from toolwire.agent.ranking import Index
from toolwire.testing import MockProvider


def read(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines() if line]


def pooled(folder):
    """Each name's first definition, and each prompt with the names that it needs."""
    tools, prompts = {}, []
    for answers in sorted((folder / "possible_answer").glob("*.json")):
        needs = {row["id"]: {n for c in row["ground_truth"] for n in c} for row in read(answers)}
        for case in read(folder / answers.name):
            for f in case["function"]:
                tools.setdefault(f["name"], tw.Tool(f["name"], f["description"], f["parameters"]))
            text = " ".join(m["content"] for m in case["question"][0] if m["role"] == "user")
            prompts.append((text, needs[case["id"]]))
    return list(tools.values()), prompts


def plain_bm25(tools):
    def tokens(texts):
        spaced = [text.replace("_", " ").replace(".", " ") for text in texts]
        return bm25s.tokenize(spaced, stemmer=Stemmer.Stemmer("english"), show_progress=False)

    def parameters(tool):
        listed = tool.input_schema.get("properties", {}).items()
        return " ".join(f"{name} {schema.get('description', '')}" for name, schema in listed)

    index = bm25s.BM25()
    texts = [f"{tool.name} {tool.description} {parameters(tool)}" for tool in tools]
    index.index(tokens(texts), show_progress=False)
    return lambda text, count: [
        tools[number]
        for number in index.retrieve(tokens([text]), k=count, show_progress=False)[0][0]
    ]


def recall(best, prompts, count):
    return statistics.mean(
        needed <= {t.name for t in best(text, count)} for text, needed in prompts
    )


def main():
    tools, prompts = pooled(Path(os.environ["TOOLWIRE_CORPUS"]) / "bfcl")
    half = prompts[0::2] if "--tuning-half" in sys.argv else prompts[1::2]
    index, peer = Index(tools), plain_bm25(tools)
    print(f"{len(tools)} tools, {len(half)} prompts")
    print(f"plain stemmed BM25, 20 offered:   {recall(peer, half, 20):.1%}")
    print(f"toolwire, 20 offered:             {recall(index.best, half, 20):.1%}")
    print(f"toolwire, 18 beside its helpers:  {recall(index.best, half, 18):.1%}")

    many = [
        tw.Tool(f"{tool.name}_{copy}", tool.description, tool.input_schema)
        for copy in range(12)
        for tool in tools
    ][:10_000]
    began = time.process_time()
    index = Index(many)
    print(f"indexing 10,000 tools: {time.process_time() - began:.2f} s")
    spent = []
    for text, _ in half:
        began = time.process_time()
        index.best(text, 20)
        spent.append((time.process_time() - began) * 1000)
    print(
        f"choosing among them: median {statistics.median(spent):.1f} ms, worst {max(spent):.1f} ms"
    )

    with MockProvider(checks=False) as mock:
        mock.responder = lambda _: "Fine."
        model = mock.model("openai-chat", profile={"max_tools": None})
        tw.Agent(model, tools).run("Hello.")
        routed = tw.Agent(model, tools, max_tools=20)
        for text, _ in half[::10]:
            routed.run(text)
        whole, *rest = [len(json.dumps(request.body["tools"])) for request in mock.requests]
    print(f"characters of tools in a request: {whole:,} whole, {statistics.mean(rest):,.0f} routed")


if __name__ == "__main__":
    main()
