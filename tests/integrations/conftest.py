import os

# No framework may report home. They read these once, some of them at import.
os.environ.update(
    DO_NOT_TRACK="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    PYDANTIC_AI_NO_BANNER="1",
)
