"""Reading the words that follow a command's name."""


def means_all(argument: str) -> bool:
    """The word may carry the end of the command's formatting, or of a sentence."""
    return argument.strip("`*_.! ").lower() == "all"
