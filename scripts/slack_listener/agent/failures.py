"""Why turns fail: from the model's errors to causes, and what people are told of each."""

import re

from slack_listener.agent.events import Cause

_KEPT = "Nothing of this conversation is lost."

NOTICES = {
    Cause.MODEL_AUTH: "The model refused my key. Ask whoever runs me to check `LLM_API_KEY`.",
    Cause.MODEL_CREDIT: (
        "The model's account is out of credit. Ask whoever runs me to top it up, then reply to "
        f"have me carry on. {_KEPT}"
    ),
    Cause.MODEL_UNAVAILABLE: (
        "The model is not answering: it is down, or something on the way to it is. Reply to try "
        "again; if it lasts, ask whoever runs me to run `doctor`."
    ),
    Cause.MODEL_BUSY: (
        "The model's provider is limiting my calls. Reply in a few minutes to have me carry on."
    ),
    Cause.MODEL_UNKNOWN: (
        "The provider does not know my model, or has retired it. Ask whoever runs me to check "
        "`LLM_MODEL`."
    ),
    Cause.MODEL_WINDOW: (
        "This does not fit in the model's context window, and summarising did not help. Ask "
        f"whoever runs me for a model with a larger window. {_KEPT}"
    ),
    Cause.MODEL_DECLINED: (
        "The model refused to answer this, under its provider's content rules. You can put it "
        "another way. A filter may still see the first wording here, so a new thread is surer."
    ),
    Cause.MODEL_REFUSED: (
        "The model's provider rejected my call. Reply to try again; if it lasts, ask whoever runs "
        "me to run `doctor`."
    ),
    Cause.CONVERSATION_REFUSED: (
        "The model's provider rejected this conversation's history. Reply to try again from a "
        "fresh start, with what this thread shows."
    ),
    Cause.STUCK: "I was going in circles, so I stopped. Reply with a hint or another approach.",
    Cause.REPOSITORY: (
        "I could not check out this channel's repository. Ask whoever runs me to read my log."
    ),
    Cause.SETUP: "I could not start. Ask whoever runs me to run `doctor` and read my log.",
    Cause.CRASHED: (
        "I crashed three times on this, so I gave up. Some steps may have run. Reply to try "
        "again, or ask whoever runs me to read my log."
    ),
    Cause.TIMEOUT: "I ran out of time for one turn. Reply to have me carry on.",
    Cause.TURN_BUDGET: "I reached the spending cap for one turn. Reply to have me carry on.",
    Cause.DAILY_BUDGET: "This channel has used its budget for today. Ask again after 00:00 UTC.",
    Cause.RATE_LIMIT: "You have reached the limit of requests for one hour. Ask again later.",
}

# What the operator can do about each of the model's failures.
REMEDIES = {
    Cause.MODEL_AUTH: "Check LLM_API_KEY. Bedrock and Vertex AI take their own credentials.",
    Cause.MODEL_CREDIT: "The model's account is out of credit: top it up.",
    Cause.MODEL_UNAVAILABLE: "Check LLM_BASE_URL, the network and the provider's status.",
    Cause.MODEL_BUSY: "The provider is limiting calls: raise the account's rate limit.",
    Cause.MODEL_UNKNOWN: "Check LLM_MODEL and LLM_BASE_URL: the model is unknown or retired.",
    Cause.MODEL_WINDOW: "The model's context window is too small: give it 32,768 tokens or more.",
    Cause.MODEL_REFUSED: "Check LLM_MODEL and the other LLM_* settings.",
}

# No reply in Slack can mend these, so the operator is told.
NEEDS_OPERATOR = frozenset(
    {Cause.MODEL_AUTH, Cause.MODEL_CREDIT, Cause.MODEL_UNKNOWN, Cause.MODEL_WINDOW}
)

# These may pass by themselves, so the call is made again.
PASSING = frozenset({Cause.MODEL_UNAVAILABLE, Cause.MODEL_BUSY})

# The fault lies in the conversation itself, so the next turn rebuilds it from Slack.
DISCARDS_CONVERSATION = frozenset({Cause.CONVERSATION_REFUSED, Cause.CRASHED})

# Providers share no codes, and an agent-server passes on only an error's name and words. The
# first row that matches decides, because no credit also comes as a 400, a 403 or a 429.
_SIGNS = (
    (
        Cause.MODEL_DECLINED,
        r"ContentPolicy|content_policy|content[ _]filter(?!_res)|content management policy"
        r"|refusal(=|': )['\"]|(input|prompt) was flagged|data_?inspection_?failed",
    ),
    (
        Cause.MODEL_CREDIT,
        r"\bHTTP 402\b|Error code: 402|payment required|credit balance|out of credit"
        r"|(more|any|all available) credits|credits are (depleted|exhausted)|Key limit exceeded"
        r"|insufficient[ _](quota|credit|balance|funds)|billing[ _](hard[ _]limit|not[ _]active)"
        r"|BILLING_DISABLED|budget[ _]?(has been )?exceeded|usage_limit_reached|spend(ing)? limit"
        r"|API usage limits"
        # Gemini uses OpenAI's words for a rate limit, and adds when to come back.
        r"|OpenAIException - You exceeded your current quota(?![\s\S]*retry in)",
    ),
    (
        Cause.MODEL_WINDOW,
        r"ContextWindow|NoCondensationAvailable|\bHTTP 413\b|request_too_large"
        r"|maximum (context|prompt|model) length|(input|prompt) is too long|model token limit"
        r"|Range of input length|context length of only|prompt exceeds max",
    ),
    (
        Cause.CONVERSATION_REFUSED,
        r"MalformedConversation|bound to a different conversation|\bmessages[.\[]\d"
        r"|tool (result|call) \S+ (does not follow|has no result)",
    ),
    # litellm gives a 500 for credentials that fail on this machine, before any call is made.
    (
        Cause.MODEL_AUTH,
        r"API key not valid|invalid_grant|(locate|load|default|missing) credentials"
        r"|DefaultCredentialsError|api_key client option",
    ),
    # The words of any other 5xx are about the provider's own services, not our key or model.
    (
        Cause.MODEL_UNAVAILABLE,
        r"^[^:]*(\bHTTP 5\d\d\b|: litellm\.(ServiceUnavailable|InternalServer|BadGateway))",
    ),
    (Cause.MODEL_AUTH, r"Authentication|PermissionDenied|\bHTTP 40[13]\b"),
    (
        Cause.MODEL_UNKNOWN,
        r"NotFoundError|\bHTTP 4(04|10)\b|model_not_found|Provider NOT provided|invalid model"
        r"|model identifier is invalid|not a valid model|decommissioned|model_deprecated",
    ),
    (Cause.MODEL_BUSY, r"RateLimit|\bHTTP 429\b"),
    (Cause.MODEL_REFUSED, r"BadRequest|\bHTTP 4(?!0[89])\d\d\b"),
    (
        Cause.MODEL_UNAVAILABLE,
        r"Unavailable|Timeout|Connection|InternalServer|BadGateway|APIError|NoResponse|\bHTTP \d",
    ),
    (Cause.STUCK, r"MaxIterations"),
    (Cause.SETUP, r"^MCP"),
)


def cause_of(error: str) -> Cause:
    """It is judged by the error's name and words. An unknown one keeps the conversation."""
    matches = (cause for cause, signs in _SIGNS if re.search(signs, error, re.IGNORECASE))
    return next(matches, Cause.MODEL_REFUSED)
