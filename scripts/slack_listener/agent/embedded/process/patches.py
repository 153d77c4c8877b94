"""Every change that we make to the SDK. Check each one when its pin moves."""

import pydantic


def load_sdk() -> None:
    """Import the SDK, changed. Call this before anything else imports it."""
    # The SDK and its libraries define thousands of models, of which a turn uses a few dozen.
    # Building each at its first use saves loading time, and 40 MB.
    pydantic.BaseModel.model_config["defer_build"] = True
    from openhands.sdk.agent import base as agent_base
    from openhands.sdk.llm import llm

    # For a model that cannot see, the SDK would look through saved profiles for one that can, and
    # call that one unmetered. It has no switch.
    _replace(agent_base, "has_vision_profile_available", lambda: False)
    # The SDK demands Google's whole AI Platform package. For Gemini and Claude on Vertex AI,
    # litellm uses only google-auth.
    _replace(llm, "assert_vertex_sdk_available", lambda provider: None)


def _replace(module: object, name: str, function: object) -> None:
    getattr(module, name)  # A name that the SDK has dropped must fail, not go unused.
    setattr(module, name, function)
