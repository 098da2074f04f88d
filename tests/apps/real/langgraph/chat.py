from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


class Reasoner(ChatOpenAI):
    """Keeps the model's reasoning as a content block, as LangChain's clients for reasoning models do."""

    def _convert_chunk_to_generation_chunk(self, chunk, *rest):
        made = super()._convert_chunk_to_generation_chunk(chunk, *rest)
        if thought := chunk["choices"][0]["delta"].get("reasoning_content"):
            made.message.content = [{"type": "reasoning", "reasoning": thought}]
        return made


def send_email(to: str) -> str:
    """Send an email."""
    return "Sent."


def ask_for_the_order(state):
    return {"messages": [("ai", f"Order {interrupt('Which order?')} is on its way.")]}


model = Reasoner(model="stub", max_retries=0)
agent = create_agent(model, [send_email])
careful = create_agent(model, [send_email], middleware=[HumanInTheLoopMiddleware({"send_email": True})])
asking = StateGraph(MessagesState).add_node(ask_for_the_order).add_edge(START, "ask_for_the_order").compile()
