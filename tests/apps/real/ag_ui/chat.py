from pydantic_ai import Agent
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

agent = Agent("openai-chat:stub")


@agent.tool_plain
def send_email(to: str) -> str:
    return "sent"


async def chat(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)


app = Starlette(routes=[Route("/agent", chat, methods=["POST"])])
