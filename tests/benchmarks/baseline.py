"""The plainest poller: each channel in turn, then each request in turn. It keeps no state."""

import os
import tempfile
import time

from slack_sdk import WebClient


def answer(text):
    os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENHANDS_SUPPRESS_BANNER": "1"}
    from openhands.sdk import LLM, Agent, Conversation, Tool
    from openhands.sdk.conversation.response_utils import get_agent_final_response
    from openhands.tools.file_editor import FileEditorTool
    from openhands.tools.terminal import TerminalTool

    terminal = Tool(name=TerminalTool.name, params={"terminal_type": "subprocess"})
    agent = Agent(llm=LLM.load_from_env(), tools=[terminal, Tool(name=FileEditorTool.name)])
    with tempfile.TemporaryDirectory() as folder:
        conversation = Conversation(agent, workspace=folder, visualizer=None)
        conversation.send_message(text)
        conversation.run()
        conversation.close()
        return get_agent_final_response(conversation.state.events)


if __name__ == "__main__":
    slack = WebClient(os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["SLACK_API_URL"])
    mention = f"<@{slack.auth_test()['user_id']}>"
    for channel in os.environ["SLACK_CHANNEL_IDS"].split(","):
        oldest = f"{time.time() - 900:.6f}"
        for message in slack.conversations_history(channel=channel, oldest=oldest)["messages"]:
            if mention in message["text"]:
                text = answer(message["text"])
                slack.chat_postMessage(channel=channel, thread_ts=message["ts"], text=text)
