"""Hypothesis strategies that several tests share."""

from hypothesis import strategies as st


def mixtures(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=4), max_size=30).map("".join)


MARKUP = mixtures(
    "<",
    ">",
    "|",
    "&",
    "&amp;",
    "&lt;",
    "<!",
    "channel",
    "here",
    "subteam^S1",
    "<@",
    "U1",
    "@",
    "```",
    "\n",
)
TIMESTAMPS = st.from_regex(r"[1-9][0-9]{9}\.[0-9]{6}", fullmatch=True)
