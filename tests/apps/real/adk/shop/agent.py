from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm


def send_email(to: str) -> str:
    """Send an email."""
    return "Sent."


root_agent = Agent(name="shop", model=LiteLlm("openai/stub", max_retries=0), tools=[send_email])
